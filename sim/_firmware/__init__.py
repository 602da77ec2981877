"""The compiled firmware in the simavr emulator, with the simulated plant on its pins."""
