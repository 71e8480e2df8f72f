"""From detector objects to selected jets, their variables and their images."""
