"""The commands of `svib`, each imported only when it is called."""
