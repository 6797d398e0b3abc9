BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'4A5DDC47D52D492CE71C43B960679204F996A0EF5E832F49CA8FA5EE0534D6B6','openai:gpt-6-luna',1799401692,'{"text": "[6,16,13,11,12,8,15,10,4,5]", "input_tokens": 190, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'92C06B547C56D843CD840B97D80C20172D1E9B685F95316FA1AABFD41EE33AD1','openai:gpt-6-luna',1799401692,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2}", "input_tokens": 170, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'A2DF998EA27294819647E3EC9E51B1204364826D9C5BF4ED66D09D0674AA2B01','openai:gpt-6-luna',1799401692,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1}", "input_tokens": 170, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'E05B389D5910CA42F92DC76ABBF9889B7BEA38951ADC7738436019AA38C0BA0E','openai:gpt-6-luna',1799401692,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1}", "input_tokens": 176, "output_tokens": 24}');
COMMIT;
PRAGMA user_version = 1;
