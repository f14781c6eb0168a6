"""Each module holds an `app` with its commands, and imports the library inside them to keep `--help` fast."""
