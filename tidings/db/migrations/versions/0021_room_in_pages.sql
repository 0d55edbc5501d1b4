-- A page needs room for two longer versions of each delivery. Only pages filled from now on get it.
ALTER TABLE deliveries SET (fillfactor = 33);
