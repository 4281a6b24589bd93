"""Planning from experts' ranges, where there is too little history for statistics."""
