"""What is kept on disk, and the ledger through which every change of status passes."""
