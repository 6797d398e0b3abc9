BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'0FE899D5472D1CE50094AF9D8B3908410AEB72FD6AB67A37698DF47C1E5BD712','anthropic:claude-haiku-5-5',1799401692,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1}", "input_tokens": 166, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'272918C1CF2C73BEC84AF7CB6B4BBC43BC46B3F3C4E71F7AF598AA70248B2FC3','anthropic:claude-haiku-5-5',1799401692,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2}", "input_tokens": 160, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'4FE98DDD611A006610092AD08EFC6F97ACE308E7F94A94A5336FCA956A907A63','anthropic:claude-haiku-5-5',1799401692,'{"text": "[6,16,13,11,12,8,15,10,4,5]", "input_tokens": 180, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'D39C46D4FD249A053738B6081D77C40919482DA0A26984B912B651465A97D32A','anthropic:claude-haiku-5-5',1799401692,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1}", "input_tokens": 160, "output_tokens": 24}');
COMMIT;
PRAGMA user_version = 1;
