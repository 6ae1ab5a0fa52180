"""One thin click module a plugin. Each imports its work only once it runs, so that --help is quick."""
