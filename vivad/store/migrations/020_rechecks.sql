-- The run whose check the owner has asked for again.
ALTER TABLE checks ADD COLUMN repeats TEXT;
