"""Finding plugins, giving them their options, and calling them safely."""
