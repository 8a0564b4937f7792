"""The JSON views of data, results and messages that the browser displays."""
