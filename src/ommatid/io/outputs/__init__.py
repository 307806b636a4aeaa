"""What a command may write, and how a file comes to appear whole or not at all."""
