"""The checks of `audit`: each looks at a dataset in one way and gives findings."""
