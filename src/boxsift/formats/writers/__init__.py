"""One module per format that boxsift writes. `exporting.export` drives them."""
