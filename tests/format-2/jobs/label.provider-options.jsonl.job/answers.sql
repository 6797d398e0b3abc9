BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'4819BD200D16EB97DEA8AAB29CFA405C581FE989BCA07533F4B75E3CB118C70A','openai:gpt-6-luna',1799401706,'{"text": "[5,12,10,8,9,6,11,7,3,4,13,2,1]", "input_tokens": 157, "output_tokens": 11}');
INSERT INTO "answers" VALUES(X'80B8549972D94DDCBBDCA9887E5A377824AAC7D8AF9D9F47F9874BB953A4B73E','openai:gpt-6-luna',1799401706,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1,\"7\":0,\"2\":0}", "input_tokens": 174, "output_tokens": 28}');
INSERT INTO "answers" VALUES(X'ABC249590A13EBDB734B46FE27402E80DBC0DADCCCAC5DAA6023103B4A302BC9','openai:gpt-6-luna',1799401706,'{"text": "[4,8,3,2,9,11,10,7,5,6,1,12]", "input_tokens": 147, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'B1CA0BAD114BAE45D8B2D1C665CDE68C843E4CEB95EB055648F13C07C1B087CB','openai:gpt-6-luna',1799401706,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2,\"7\":0}", "input_tokens": 168, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'E844E40116D5098DA518CC8D125FC4DBAE46E732FC59E298ADB8B8841EB60B72','openai:gpt-6-luna',1799401706,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1,\"12\":0}", "input_tokens": 167, "output_tokens": 26}');
COMMIT;
PRAGMA user_version = 1;
