BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'0F18CA550075C37049AAC113B74D6627CB0CE40D46A533AEBBFA7DA53D313FEC','gateway:v1',1799401705,'{"text": "[4,8,3,2,9,11,10,7,5,6,1,12]", "input_tokens": 100, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'4EBF46030B6D828F644DD8F0031FE86A54C7EDC97D8ACCBA27EE42F23346F3E1','gateway:v1',1799401705,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1,\"7\":0,\"2\":0}", "input_tokens": 100, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'87C1B72D76B43093D041428E7859AD1F4FF3612BCF061F9E4431449FF012432E','gateway:v1',1799401705,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1,\"12\":0}", "input_tokens": 100, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'8BBDBB270631DF33C23580D18706E69B7D0767DC5950DAD325A649B5226DFC3C','gateway:v1',1799401705,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2,\"7\":0}", "input_tokens": 100, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'975ED2638D592953A35AD27791C99FA5793FEE666992EFCAD191CAEBC3918A00','gateway:v1',1799401705,'{"text": "[5,12,10,8,9,6,11,7,3,4,13,2,1]", "input_tokens": 100, "output_tokens": 10}');
COMMIT;
PRAGMA user_version = 1;
