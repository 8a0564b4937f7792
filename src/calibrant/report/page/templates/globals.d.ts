// plotly.js is loaded as a classic script before any module runs.

declare const Plotly: any;
