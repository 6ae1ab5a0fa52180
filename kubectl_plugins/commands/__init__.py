"""A click module for each plugin: flags in, an action called, the result printed.

Each imports its action only once it runs, so that --help is quick.
"""
