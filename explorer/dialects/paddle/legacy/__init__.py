"""ProgramDesc files, in which ops write named variables in place."""
