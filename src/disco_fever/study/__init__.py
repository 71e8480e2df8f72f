"""What the reproduction of the paper needs beside the physics: its config, keys and scans."""
