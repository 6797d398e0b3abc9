BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'0F19E8C3731990A11BB83BC00B69A863F50CCA39D85D624097A7266D71766DDC','openai:gpt-6-luna',1799401697,'{"text": "[6,16,13,11,12,8,15,10,4,5]", "input_tokens": 184, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'3E05409A2A5EF81A04B26B5BE4BC62F3C95EF0E9E8D3B074BD729EEB37A34BAD','openai:gpt-6-luna',1799401697,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1}", "input_tokens": 170, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'67FA9C9925316A6D6724EB1CFAC469B05352E5AD6B59FFED0FCE8659B5FD1D47','openai:gpt-6-luna',1799401697,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1}", "input_tokens": 164, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'8FDABCDB1CB419E7810BDF72A0EAC5A4C140939A8668D24CB2B2423F3E09A0F9','openai:gpt-6-luna',1799401697,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2}", "input_tokens": 164, "output_tokens": 24}');
COMMIT;
PRAGMA user_version = 1;
