"""Figures and the HTML page. This layer reads results, and computes none."""
