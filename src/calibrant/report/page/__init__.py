"""Page blocks and charts, their JSON document, and its rendering as HTML."""
