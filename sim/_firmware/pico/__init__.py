"""An emulated Raspberry Pi Pico: its build, and the rp2040js harness that runs it."""
