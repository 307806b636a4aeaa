"""``python -m ommatid``."""

from ommatid.cli import main

if __name__ == "__main__":
    main()
