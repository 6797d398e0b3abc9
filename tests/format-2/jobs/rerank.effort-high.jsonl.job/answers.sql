BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'07077C9FCC61907A1F1162CCA9BA973FBAFC7644AA0DB4CFDF05D9F4269AC160','openai:gpt-6-luna',1799401692,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2}", "input_tokens": 161, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'34FC75E421C992301F94861AA7EB54B09D064CFB58145BCFDCB6A9E3B22D08C0','openai:gpt-6-luna',1799401692,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1}", "input_tokens": 167, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'43A58C9547C9707F7A5035691A351A02E9BA38B44F3C0ED4726B7EF9CC565BEE','openai:gpt-6-luna',1799401692,'{"text": "{\"12\":7,\"7\":7,\"8\":6,\"5\":6,\"11\":6,\"6\":5,\"3\":5,\"1\":4,\"9\":3,\"4\":3,\"10\":2}", "input_tokens": 161, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'77A84C3D0889EA6C719154BB87AC7C7ACF4A6A0E79471C560054EA93D4CCD0F5','openai:gpt-6-luna',1799401692,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1}", "input_tokens": 160, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'78F267AAA197B32FD121E81C4EBB273D02D3890FB7DD687BEE1D6EF031E1C5F5','openai:gpt-6-luna',1799401692,'{"text": "{\"4\":8,\"9\":7,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"2\":2,\"11\":2,\"10\":1,\"8\":1,\"6\":1}", "input_tokens": 166, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'8DDC1FFED0B8732855A81A2734D8AC687B521CCC46FAFBE52DD9C742922A3AC2','openai:gpt-6-luna',1799401692,'{"text": "[12,2,5,7,6,10,3,8,14,13,1,16,17,9,4,11,15]", "input_tokens": 180, "output_tokens": 15}');
INSERT INTO "answers" VALUES(X'EFF0FEBD359597EEC36A9AB5D12A496E424CEBFF28A74EBB811D66B0EF1963D6','openai:gpt-6-luna',1799401692,'{"text": "[6,16,13,11,12,8,15,10,4,5,17,2,1,9,14,7,3]", "input_tokens": 180, "output_tokens": 15}');
COMMIT;
PRAGMA user_version = 1;
