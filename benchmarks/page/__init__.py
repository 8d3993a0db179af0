"""The published figures, and the page and the chart that are made from them."""
