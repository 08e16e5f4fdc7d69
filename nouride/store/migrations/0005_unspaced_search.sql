-- spaced() is store/search.py's, so only a connection that has it can add an entry or a line.
DROP TRIGGER index_entry;
CREATE VIEW history_text AS SELECT id, spaced(json_extract(body, '$.text')) AS text, session
FROM entries WHERE json_extract(body, '$.type') IN ('prompt', 'reply');
CREATE TRIGGER index_entry AFTER INSERT ON entries
BEGIN
    INSERT INTO history (rowid, text, session) SELECT * FROM history_text WHERE id = new.id;
END;
INSERT INTO history (history) VALUES ('delete-all');
INSERT INTO history (rowid, text, session) SELECT * FROM history_text;

DROP VIEW chatter_text;
CREATE VIEW chatter_text AS SELECT id, spaced(json_extract(line, '$.text')) AS text FROM room_log
WHERE json_extract(line, '$.route.agents') = '[]' AND json_extract(line, '$.agent') IS NULL;
INSERT INTO chatter (chatter) VALUES ('delete-all');
INSERT INTO chatter (rowid, text) SELECT id, text FROM chatter_text;
CREATE TRIGGER forget_chatter BEFORE DELETE ON room_log
BEGIN
    INSERT INTO chatter (chatter, rowid, text)
    SELECT 'delete', id, text FROM chatter_text WHERE id = old.id;
END;
