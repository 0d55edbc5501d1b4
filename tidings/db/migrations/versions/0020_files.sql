-- Files that are uploaded once, and attached by id.
CREATE TABLE files (
    id UUID NOT NULL PRIMARY KEY,
    created_at TIMESTAMP WITH TIME ZONE NOT NULL,
    size INTEGER NOT NULL,
    checked BOOLEAN DEFAULT false NOT NULL,
    used BOOLEAN DEFAULT false NOT NULL,
    filename TEXT NOT NULL,
    content_type TEXT NOT NULL,
    digest BYTEA NOT NULL,
    location TEXT,
    sealed BYTEA
);
CREATE INDEX files_unused ON files (created_at) WHERE NOT used;

CREATE TABLE file_uses (
    holder TEXT COLLATE "C" NOT NULL,
    file_id UUID NOT NULL,
    PRIMARY KEY (holder, file_id)
);
CREATE INDEX file_uses_file ON file_uses (file_id);

-- Objects that are still to be deleted from S3.
CREATE TABLE discards (
    id UUID NOT NULL PRIMARY KEY,
    created_at TIMESTAMP WITH TIME ZONE NOT NULL,
    location TEXT NOT NULL
);
