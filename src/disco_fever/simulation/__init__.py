"""Event generation with Pythia and detector simulation with Delphes."""
