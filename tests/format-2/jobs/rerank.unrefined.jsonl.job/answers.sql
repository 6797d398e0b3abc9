BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'34FC75E421C992301F94861AA7EB54B09D064CFB58145BCFDCB6A9E3B22D08C0','openai:gpt-6-luna',1799402041,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1}", "input_tokens": 167, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'77A84C3D0889EA6C719154BB87AC7C7ACF4A6A0E79471C560054EA93D4CCD0F5','openai:gpt-6-luna',1799402041,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1}", "input_tokens": 160, "output_tokens": 24}');
COMMIT;
PRAGMA user_version = 1;
