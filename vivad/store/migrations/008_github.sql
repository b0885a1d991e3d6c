-- An issue's id is HOST/OWNER/NAME#NUMBER in lower case; the task is the latest made from it.
CREATE TABLE taken_issues (id TEXT PRIMARY KEY, task_id TEXT NOT NULL);

-- The commit that Viva last pushed to a branch: the only one that it will overwrite there.
CREATE TABLE pushed_branches (repository TEXT, branch TEXT, commit_id TEXT NOT NULL, PRIMARY KEY (repository, branch));

-- The signed twin of a commit, so that a second delivery, or that of a task built on it, carries the same one.
CREATE TABLE signed_commits (repository TEXT, unsigned TEXT, signed TEXT NOT NULL, PRIMARY KEY (repository, unsigned));
