BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'1556997CDC029D6F4565B20F8087C3A027457D13D39F759761222E6AE3E9410C','openai:gpt-6-luna',1799401705,'{"text": "[5,12,10,8,9,6,11,7,3,4,13,2,1]", "input_tokens": 166, "output_tokens": 11}');
INSERT INTO "answers" VALUES(X'1B45E0E28DCEA1B74E808A56E89BB13A35C51E55A1F7C541B3873B4A6DFCD449','openai:gpt-6-luna',1799401705,'{"text": "[4,8,3,2,9,11,10,7,5,6,1,12]", "input_tokens": 157, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'740661A324CADC066C731493303B80FD364ECE345BC9B84CED2531ECD75D6A84','openai:gpt-6-luna',1799401705,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1,\"7\":0,\"2\":0}", "input_tokens": 184, "output_tokens": 28}');
INSERT INTO "answers" VALUES(X'E8248199409977D3058F037A1AC55736C188A9C5E3F016F8541C435E6EFF4C54','openai:gpt-6-luna',1799401705,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2,\"7\":0}", "input_tokens": 178, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'EE5E6F952A08AAEA94053779020677C962228FBFB37953CD0D9DD9A338A814FE','openai:gpt-6-luna',1799401705,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1,\"12\":0}", "input_tokens": 177, "output_tokens": 26}');
COMMIT;
PRAGMA user_version = 1;
