BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'7D1E6724F862310B3155CAA317C7BAB6EF8A6D84F3247389932E7B3B6827B035','openai:gpt-6-luna',1799401525,'{"text": "{\"11\":8,\"2\":7,\"12\":5,\"5\":5,\"7\":4,\"6\":3,\"4\":2,\"8\":2,\"9\":1,\"1\":1,\"3\":0,\"10\":0}", "input_tokens": 167, "output_tokens": 26}');
COMMIT;
PRAGMA user_version = 1;
