"""The whole loop on photos that it draws itself, with a simulated crowd. It needs no network and no keys."""
