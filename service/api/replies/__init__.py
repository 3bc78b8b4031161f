"""How data, pages and errors become HTTP replies."""
