"""Question banks as CSV files or spreadsheets, with one row per item."""
