"""The files that nginx serves from the image: their versions, and the copies that outlast a release."""
