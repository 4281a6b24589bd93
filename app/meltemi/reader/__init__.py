"""One reader for every file and JSON body that holds rows."""
