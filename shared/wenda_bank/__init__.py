"""The item bank, which assembly reads and calibration updates."""
