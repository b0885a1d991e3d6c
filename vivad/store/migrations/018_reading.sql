-- What a repository's runs may read beside it.
ALTER TABLE repositories ADD COLUMN allow_read TEXT NOT NULL DEFAULT '[]';
ALTER TABLE repositories ADD COLUMN sibling TEXT NOT NULL DEFAULT '[]';
