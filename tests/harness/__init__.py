"""What the tests share: a scratch installation, and real servers on loopback."""
