"""The teacher's report: a self-contained HTML page, a workbook, or CSV tables."""
