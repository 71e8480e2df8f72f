"""Files: users' tables, public data sets and this project's HDF5 format."""
