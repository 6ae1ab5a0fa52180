"""One package for each engine, none importing another, and `api` for what they implement."""
