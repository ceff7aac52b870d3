"""The table in the browser. The server runs the engine; the page only shows what it is sent."""
