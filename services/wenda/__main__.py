"""`python -m wenda`."""

from wenda.cli import main

if __name__ == "__main__":
    main()
