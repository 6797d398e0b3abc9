BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'09C99901779B1AB8E25F69E6F005681228724F82B60CEA41361DF02955CDAD55','openai:gpt-6-luna',1799401693,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1}", "input_tokens": 160, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'173CECA5ABE8CEDAB4913550EE09C89E9EDEA9F99E68745752350844C2383C31','openai:gpt-6-luna',1799401693,'{"text": "[6,16,13,11,12,8,15,10,4,5]", "input_tokens": 180, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'296E8BC93295BE3D0AD1E034256D6A2E09BC7AC6FC5015BD06033A6E61C7E233','openai:gpt-6-luna',1799401693,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1}", "input_tokens": 167, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'8155BEA200E9A7A75CC49596D1D79AB603822E6D6121DDBD78F7E45D4B975819','openai:gpt-6-luna',1799401693,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2}", "input_tokens": 161, "output_tokens": 24}');
COMMIT;
PRAGMA user_version = 1;
