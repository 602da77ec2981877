"""Our own wire protocol, as docs/protocol.md states it. The host and the twin share this codec."""
