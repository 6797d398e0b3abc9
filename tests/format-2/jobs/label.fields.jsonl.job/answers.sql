BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'087E40C265ABAFA607983BB4A544EFE4D65B3FD990EA4A7DE11BC700E4CD2114','openai:gpt-6-luna',1799401706,'{"text": "{\"2\":8,\"7\":7,\"8\":7,\"10\":6,\"9\":5,\"5\":4,\"1\":4,\"13\":3,\"3\":3,\"6\":2,\"11\":2,\"12\":0,\"4\":0}", "input_tokens": 213, "output_tokens": 28}');
INSERT INTO "answers" VALUES(X'32B28D6AE57645D590E142AA08BDA9674C9DCEA96CEDB0A1DA5130869F35CDC6','openai:gpt-6-luna',1799401706,'{"text": "{\"7\":8,\"6\":6,\"2\":5,\"8\":5,\"5\":4,\"3\":3,\"9\":3,\"1\":2,\"4\":2,\"12\":1,\"10\":1,\"11\":0}", "input_tokens": 203, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'4254F758548E54CDB6B0AAEBFFC826D145FD67E065D122D5FCDFA796DF213C0A','openai:gpt-6-luna',1799401706,'{"text": "{\"12\":8,\"6\":7,\"11\":6,\"10\":6,\"2\":5,\"4\":5,\"1\":4,\"3\":3,\"5\":2,\"8\":1,\"7\":1,\"9\":1}", "input_tokens": 204, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'61ABC3F68C1D122F1CB8C7911BF9278E072E997D8CD174E1524F6B9EC44EBBA4','openai:gpt-6-luna',1799401706,'{"text": "[5,12,2,1,6,10,4,8,7,9,11,3]", "input_tokens": 184, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'B515DAB6F69396108A0DB176841BCC0DE2C78DCF2564DA988C8D5D94927EC83E','openai:gpt-6-luna',1799401706,'{"text": "[13,3,7,6,8,11,12,10,4,5,9,1,2]", "input_tokens": 196, "output_tokens": 11}');
COMMIT;
PRAGMA user_version = 1;
