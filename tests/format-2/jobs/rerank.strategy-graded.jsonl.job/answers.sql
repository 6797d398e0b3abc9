BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'42DC5E0B660A1131A1B2A3508E5FCB945071498ECF8480EF4F86E693120427BC','openai:gpt-6-luna',1799401693,'{"text": "{\"1\":3,\"5\":2,\"6\":2,\"4\":1,\"2\":1,\"3\":1}", "input_tokens": 125, "output_tokens": 13}');
INSERT INTO "answers" VALUES(X'8F9B964BA9FBAF030DCC7DD75F28CE0D3CBBB80F8FD09EF084C29248CFED2004','openai:gpt-6-luna',1799401693,'{"text": "{\"1\":3,\"4\":3,\"5\":1,\"2\":1,\"3\":1,\"6\":0}", "input_tokens": 125, "output_tokens": 13}');
INSERT INTO "answers" VALUES(X'EA6AEA1B05080BFA85819F03ADCFB8586D6A9E93A4D6FDB5196CBB67D1E81F1C','openai:gpt-6-luna',1799401693,'{"text": "{\"6\":3,\"5\":2,\"3\":2,\"1\":2,\"4\":0,\"2\":0}", "input_tokens": 125, "output_tokens": 13}');
COMMIT;
PRAGMA user_version = 1;
