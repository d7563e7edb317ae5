-- Two sessions that make one table at once collide in spite of IF NOT EXISTS. The number spells "sluice".
SELECT pg_advisory_xact_lock(126909663503205);

CREATE TABLE IF NOT EXISTS sluice_head (
  singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
  format    integer NOT NULL,
  identity  text    NOT NULL,
  revision  bigint  NOT NULL
);

-- A store that has lost its documents is another store.
DELETE FROM sluice_head WHERE format = 1 AND to_regclass('sluice_documents') IS NULL;

-- Names are bytes, so that the database's encoding and collation do not matter.
-- A row without data records a recent delete.
CREATE TABLE IF NOT EXISTS sluice_documents (
  kind    text   NOT NULL,
  name    bytea  NOT NULL,
  version bigint NOT NULL,
  data    bytea,
  PRIMARY KEY (kind, name)
);
CREATE INDEX IF NOT EXISTS sluice_documents_version ON sluice_documents (version);
CREATE INDEX IF NOT EXISTS sluice_documents_deleted ON sluice_documents (version) WHERE data IS NULL;

-- A lease has the empty kind, and its holder as the value.
CREATE TABLE IF NOT EXISTS sluice_expiring (
  kind     text        NOT NULL,
  name     bytea       NOT NULL,
  value    bytea       NOT NULL,
  deadline timestamptz NOT NULL,
  PRIMARY KEY (kind, name)
);
CREATE INDEX IF NOT EXISTS sluice_expiring_deadline ON sluice_expiring (deadline);

INSERT INTO sluice_head (format, identity, revision)
SELECT 1, gen_random_uuid()::text, coalesce(max(version), 0) FROM sluice_documents
ON CONFLICT DO NOTHING;
