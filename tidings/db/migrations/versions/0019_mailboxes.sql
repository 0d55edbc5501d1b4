-- How far each provider's bounce mailbox has been read.
CREATE TABLE mailboxes (
    provider TEXT PRIMARY KEY,
    folder BYTEA NOT NULL,
    last BIGINT NOT NULL,
    spent BIGINT[] NOT NULL,
    failures INTEGER NOT NULL,
    read_at TIMESTAMP WITH TIME ZONE,
    trouble TEXT
);
