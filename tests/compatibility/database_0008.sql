-- A SQLite database as release 0.1.0 (schema 0008) wrote it, with rows in every table, events in flight and a
-- parked event. It holds only sample data. Never edit it: it stands for what users have stored.

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES
('0008');

CREATE TABLE outbox (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    type VARCHAR NOT NULL,
    event_id VARCHAR NOT NULL,
    correlation_id VARCHAR NOT NULL,
    body BLOB NOT NULL,
    reply_to VARCHAR,
    queue VARCHAR NOT NULL,
    due_at DATETIME NOT NULL,
    failures INTEGER NOT NULL
);
CREATE INDEX ix_outbox_due ON outbox (queue, due_at, id);
INSERT INTO "outbox" VALUES
(48, 'sitting.due', '942c824c400c9c118d5a730fae40871e', 'b375932e5c1de066261069103c5b79ca', CAST('{"specversion":"1.0","id":"942c824c400c9c118d5a730fae40871e","source":"wenda","type":"sitting.due","time":"2025-03-10T02:00:28.811552Z","datacontenttype":"application/json","correlationid":"b375932e5c1de066261069103c5b79ca","data":{"bank":"maths","exam_id":"quiz-1","sitting_id":"evening","closes_at":"2025-03-12T02:00:28.556501Z"}}' AS BLOB), NULL, 'calibration.due', '2025-03-12 02:00:28.556501', 0),
(51, 'mail.received', '0b7666e9d0d880535ae7fec6928bd0f7', '0bc282e98ec28ac6', CAST('{"specversion":"1.0","id":"0b7666e9d0d880535ae7fec6928bd0f7","source":"wenda","type":"mail.received","time":"2025-03-10T02:00:31.646318Z","datacontenttype":"application/json","correlationid":"0bc282e98ec28ac6","data":{"mail_id":"0bc282e98ec28ac6"}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.646348', 0),
(52, 'reply.due', '2a17e542c6621403d05de8cefd1ebe3f', '7c40759ae796e826', CAST('{"specversion":"1.0","id":"2a17e542c6621403d05de8cefd1ebe3f","source":"wenda","type":"reply.due","time":"2025-03-10T02:00:31.650177Z","datacontenttype":"application/json","correlationid":"7c40759ae796e826","data":{"reply_id":"b8babad2198903b5"}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.650200', 0),
(53, 'mail.answered', '7dfef0a6d333ea901162b5373c7a669b', '7c40759ae796e826', CAST('{"specversion":"1.0","id":"7dfef0a6d333ea901162b5373c7a669b","source":"wenda","type":"mail.answered","time":"2025-03-10T02:00:31.654750Z","datacontenttype":"application/json","correlationid":"7c40759ae796e826","data":{"mail_id":"7c40759ae796e826","conversation_id":"7c40759ae796e826","entries":[],"is_automatic":false}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.654772', 0),
(54, 'mail.rated', 'e04e0565987cf3a438784ca3111eebd7', 'debead37108c0e24', CAST('{"specversion":"1.0","id":"e04e0565987cf3a438784ca3111eebd7","source":"wenda","type":"mail.rated","time":"2025-03-10T02:00:31.661489Z","datacontenttype":"application/json","correlationid":"debead37108c0e24","data":{"mail_id":"debead37108c0e24","helped":false}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.661530', 0),
(55, 'mail.escalated', '9105977362935af97e98cfec0211566e', '538f6ef0430c3155', CAST('{"specversion":"1.0","id":"9105977362935af97e98cfec0211566e","source":"wenda","type":"mail.escalated","time":"2025-03-10T02:00:31.661562Z","datacontenttype":"application/json","correlationid":"538f6ef0430c3155","data":{"mail_id":"538f6ef0430c3155","conversation_id":"538f6ef0430c3155","reason":"unsure","is_news":true}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.661570', 0),
(56, 'webhook.due', 'bbbbb4473c38021c5e598e5d0e3ed189', '7c40759ae796e826', CAST('{"specversion":"1.0","id":"bbbbb4473c38021c5e598e5d0e3ed189","source":"wenda","type":"webhook.due","time":"2025-03-10T02:00:31.661584Z","datacontenttype":"application/json","correlationid":"7c40759ae796e826","data":{"mail_id":"7c40759ae796e826","conversation_id":"7c40759ae796e826","reason":"unsure","is_news":true}}' AS BLOB), NULL, 'mail.webhooks', '2025-03-10 02:00:31.661590', 1),
(57, 'reply.unfiled', 'd6495c206ef4cc2b5126ef94b44266c1', 'efa6670d726861ca', CAST('{"specversion":"1.0","id":"d6495c206ef4cc2b5126ef94b44266c1","source":"wenda","type":"reply.unfiled","time":"2025-03-10T02:00:31.662941Z","datacontenttype":"application/json","correlationid":"efa6670d726861ca","data":{"reply_id":"7f65ddb572f82e1e"}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.662954', 0),
(58, 'mailbox.proposed', '05a7a79d43511df59a28bbfa41357d3c', '05a7a79d43511df59a28bbfa41357d3c', CAST('{"specversion":"1.0","id":"05a7a79d43511df59a28bbfa41357d3c","source":"wenda","type":"mailbox.proposed","time":"2025-03-10T02:00:31.662966Z","datacontenttype":"application/json","correlationid":"05a7a79d43511df59a28bbfa41357d3c","data":{"send_to":"team@example.com"}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.662973', 0),
(59, 'exam.requested', 'bc787b13200525cfbea85c8916738c52', 'bc787b13200525cfbea85c8916738c52', CAST('{"specversion":"1.0","id":"bc787b13200525cfbea85c8916738c52","source":"http","type":"exam.requested","data":{"bank":"maths","exam_id":"quiz-3","seed":3,"rules":[{"kind":"count","min":3,"max":3}]}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.671436', 0),
(60, 'exam.requested', '85128ad6b436ae5608ece4b06a507f25', '85128ad6b436ae5608ece4b06a507f25', CAST('{"bank":"maths","exam_id":"quiz-1","title":"第一次小考","rules":[{"kind":"include","where":{"id":["q01","q02","q03","q04","q05","q06","q07","essay"]}},{"kind":"count","max":8}],"seed":1}' AS BLOB), NULL, '', '2025-03-10 02:00:31.671441', 0),
(61, 'mailbox.tried', 'ba78cfa48406c6dda8986ad16b3998a9', 'dc1d47df5b4fe0cb59e47971056b0211', CAST('{"specversion":"1.0","id":"ba78cfa48406c6dda8986ad16b3998a9","source":"wenda","type":"mailbox.tried","time":"2025-03-10T02:00:12.716502Z","datacontenttype":"application/json","correlationid":"dc1d47df5b4fe0cb59e47971056b0211","data":{"reading_fault":"","sending_fault":""}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674207', 0),
(62, 'question.decided', 'd32c61c64c4df7366a2f411228d561aa', '045d3ba3dea1e109d7d3dd0455f9b70c', CAST('{"specversion":"1.0","id":"d32c61c64c4df7366a2f411228d561aa","source":"wenda","type":"question.decided","time":"2025-03-10T02:00:16.434046Z","datacontenttype":"application/json","correlationid":"045d3ba3dea1e109d7d3dd0455f9b70c","data":{"verdict":{"entries":["refund"],"reason":"matched","matches":[{"faq_id":"refund","score":0.7304},{"faq_id":"payment","score":0.1783},{"faq_id":"handouts","score":0.0}],"threshold":0.42,"parts":[{"text":"可以退費嗎?","matches":[{"faq_id":"refund","score":0.7304},{"faq_id":"payment","score":0.1783},{"faq_id":"handouts","score":0.0}],"confidence":0.6635,"words":["退费","吗"],"nearest":[{"faq_id":"refund","similarity":0.5704,"phrasing":"課程不適合可以退費嗎？","mail_id":null},{"faq_id":"payment","similarity":0.3179,"phrasing":"可以刷卡付學費嗎？","mail_id":null},{"faq_id":"payment","similarity":0.3115,"phrasing":"學費可以轉帳嗎？","mail_id":null}]}]}}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674215', 0),
(63, 'suggestions.made', '9c5e34e6337d347ee28baff12d5f49c6', 'e5ef24d0bf9eeb6a9072bcd04dcd9749', CAST('{"specversion":"1.0","id":"9c5e34e6337d347ee28baff12d5f49c6","source":"wenda","type":"suggestions.made","time":"2025-03-10T02:00:23.220705Z","datacontenttype":"application/json","correlationid":"e5ef24d0bf9eeb6a9072bcd04dcd9749","data":{"groups":[["538f6ef0430c3155"],["7c40759ae796e826"]]}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674218', 0),
(64, 'exam.assembled', '2a9c839949a8e69ef0ec76c36ab0cc11', 'c24c8095099b00c007a8e33317d47c46', CAST('{"specversion":"1.0","id":"2a9c839949a8e69ef0ec76c36ab0cc11","source":"wenda","type":"exam.assembled","time":"2025-03-10T02:00:23.876514Z","datacontenttype":"application/json","correlationid":"c24c8095099b00c007a8e33317d47c46","data":{"status":"assembled","bank":"maths","exam_id":"quiz-2","title":"","bank_version":1,"dry_run":false,"delivery":"shuffled","method":"auto","seed":2,"objective":1.0,"bound":1.0,"optimal":true,"seconds":0.008046451999916826,"notes":[],"part":1,"parts":1,"defaults":{"a":{"value":1.0,"items":["q18","q21","q33","pairs"]},"b":{"value":"ln((1 - p) / p)","items":["q18","q21","q33","pairs"]}},"predicted":[],"forms":[{"form":1,"items":["q18","q21","q33","pairs"],"points":[5.0,5.0,5.0,1.0],"sections":[{"title":"single","count":3,"points":15.0},{"title":"matching","count":1,"points":1.0}],"objective":1.0,"difficulty":0.5,"rules":{"four items":4.0,"rule 2":1.0,"rule 3":{"easy":3.0,"hard":1.0},"rule 4":0.0}}],"papers":[{"candidate":"s0","form":1,"items":["q21","q18","q33","pairs"],"options":{"q18":"BCAD","q21":"BDAC","q33":"CBAD"},"keys":{"q18":"C","q21":"D","q33":"C"}},{"candidate":"s1","form":1,"items":["q33","q18","q21","pairs"],"options":{"q18":"ACDB","q21":"DABC","q33":"ABDC"},"keys":{"q18":"A","q21":"D","q33":"A"}}]}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674220', 0),
(65, 'exam.rejected', 'f07b88077a2647e56f96f5c1b24ee438', '5e1c490f8ff3d265487337ff0ec360ed', CAST('{"specversion":"1.0","id":"f07b88077a2647e56f96f5c1b24ee438","source":"wenda","type":"exam.rejected","time":"2025-03-10T02:00:23.576950Z","datacontenttype":"application/json","correlationid":"5e1c490f8ff3d265487337ff0ec360ed","data":{"status":"infeasible","bank":"maths","exam_id":"too-long","reason":"rule 1 needs at least 500 items; the bank has 47","conflict":["rule 1"],"advice":["rule 1 needs at least 500 items; the bank has 47"],"seconds":0.005487550999987434}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674223', 0),
(66, 'results.accepted', 'ae8916ea4d8b68ac86f53f5d97803b6a', 'b375932e5c1de066261069103c5b79ca', CAST('{"specversion":"1.0","id":"ae8916ea4d8b68ac86f53f5d97803b6a","source":"wenda","type":"results.accepted","time":"2025-03-10T02:00:28.811496Z","datacontenttype":"application/json","correlationid":"b375932e5c1de066261069103c5b79ca","data":{"bank":"maths","exam_id":"quiz-1","sitting_id":"evening","rows":3,"closes_at":"2025-03-12T02:00:28.556501Z","calibrating":false}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674225', 0),
(67, 'items.calibrated', '3cceae67db1e2368dbc1868b318b2e78', 'd7892db114fbcf73bdcabb4928b37f7a', CAST('{"specversion":"1.0","id":"3cceae67db1e2368dbc1868b318b2e78","source":"wenda","type":"items.calibrated","time":"2025-03-10T02:00:28.293428Z","datacontenttype":"application/json","correlationid":"d7892db114fbcf73bdcabb4928b37f7a","data":{"candidates":120,"model":"mixed","converged":true,"log_likelihood":-557.3307449817657,"seconds":0.10476569900004051,"alpha":0.6506893066142505,"sem":5.5841806229107345,"reliability":0.735054842158665,"linked":false,"ability_mean":0.0,"ability_sd":1.0,"notes":["The scale is unlinked: no item was calibrated before, so this class counts as average. Its values cannot be compared with those of other sittings."],"items":[{"id":"essay","n":120,"points":2.0,"p":0.275,"discrimination":0.516666666666,"item_rest":0.5221203973807647,"seconds":38.625,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"c":null,"steps":[0.564974242348492,1.6750435551384781],"se_a":0.3151777695471671,"se_b":0.20144383787868492,"se_c":null,"misfit":0.014240032766817665,"anchor":false,"options":[],"flags":[],"bank":{"discrimination":0.49333333333280005,"p":0.32,"seconds":48.9,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"c":null,"steps":[0.564974242348492,1.6750435551384781],"held":false}},{"id":"q01","n":120,"points":5.0,"p":0.120551378446,"discrimination":-0.222055137844,"item_rest":-0.3504888570193899,"seconds":38.375,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"c":null,"steps":null,"se_a":0.1065584668816818,"se_b":0.6868591251004299,"se_c":null,"misfit":0.14728999224990344,"anchor":false,"options":[{"option":"A","is_key":false,"n":86,"by_quarter":[0.493,0.7292,0.673,0.9714]},{"option":"B","is_key":true,"n":14,"by_quarter":[0.2316,0.1018,0.1238,0.0095]},{"option":"C","is_key":false,"n":7,"by_quarter":[0.1105,0.0284,0.0754,0.019]},{"option":"D","is_key":false,"n":13,"by_quarter":[0.1649,0.1406,0.1278,0.0]}],"flags":[{"kind":"mis-keyed","text":"Probably mis-keyed: the key may be A, not B. Of the strongest quarter, 97% chose A and 1% chose B.","subject":"A"},{"kind":"negative-discrimination","text":"Weak candidates did better on it than strong ones. Check its key and its wording.","subject":null}],"bank":{"discrimination":-0.1096441102752,"p":0.2764411027568,"seconds":36.7,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"c":null,"steps":[],"held":true}},{"id":"q02","n":120,"points":5.0,"p":0.6464912280705,"discrimination":0.640350877193,"item_rest":0.35506017118646854,"seconds":36.375,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373,"c":null,"steps":null,"se_a":0.27435409641123487,"se_b":0.2308056601036995,"se_c":null,"misfit":0.006739308942033716,"anchor":false,"options":[{"option":"A","is_key":false,"n":12,"by_quarter":[0.1544,0.1456,0.1,0.0]},{"option":"B","is_key":true,"n":84,"by_quarter":[0.3263,0.6404,0.8667,0.9667]},{"option":"C","is_key":false,"n":12,"by_quarter":[0.2316,0.1351,0.0333,0.0]},{"option":"D","is_key":false,"n":12,"by_quarter":[0.2877,0.0789,0.0,0.0333]}],"flags":[],"bank":{"discrimination":0.6022807017544,"p":0.6771929824563999,"seconds":47.1,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373,"c":null,"steps":[],"held":false}},{"id":"q03","n":120,"points":5.0,"p":0.580701754386,"discrimination":0.771929824562,"item_rest":0.40987114931765306,"seconds":36.5,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613,"c":null,"steps":null,"se_a":0.3218063847591191,"se_b":0.18365464691491948,"se_c":null,"misfit":0.015210721580052454,"anchor":false,"options":[{"option":"A","is_key":false,"n":16,"by_quarter":[0.2982,0.2073,0.0278,0.0]},{"option":"B","is_key":false,"n":18,"by_quarter":[0.2754,0.1301,0.1611,0.0333]},{"option":"C","is_key":false,"n":13,"by_quarter":[0.2316,0.1462,0.0556,0.0]},{"option":"D","is_key":true,"n":73,"by_quarter":[0.1947,0.5164,0.7556,0.9667]}],"flags":[],"bank":{"discrimination":0.7015438596496,"p":0.6345614035088,"seconds":35.2,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613,"c":null,"steps":[],"held":false}},{"id":"q04","n":120,"points":5.0,"p":0.477318295739,"discrimination":0.8072681704260001,"item_rest":0.39542335104600296,"seconds":36.5,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564,"c":null,"steps":null,"se_a":0.2850960342949483,"se_b":0.18776273962211992,"se_c":null,"misfit":0.04725942812778287,"anchor":false,"options":[{"option":"A","is_key":false,"n":17,"by_quarter":[0.2526,0.1807,0.0667,0.0667]},{"option":"B","is_key":false,"n":11,"by_quarter":[0.2316,0.1351,0.0,0.0]},{"option":"C","is_key":true,"n":67,"by_quarter":[0.0737,0.5263,0.7524,0.881]},{"option":"D","is_key":false,"n":25,"by_quarter":[0.4421,0.1579,0.181,0.0524]}],"flags":[],"bank":{"discrimination":0.7358145363408001,"p":0.5418546365912,"seconds":47.2,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564,"c":null,"steps":[],"held":false}},{"id":"q05","n":120,"points":5.0,"p":0.5453634085215,"discrimination":0.8521303258149999,"item_rest":0.4280480240327788,"seconds":37.125,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694,"c":null,"steps":null,"se_a":0.31678096716590753,"se_b":0.17583334201438622,"se_c":null,"misfit":0.022241222239433322,"anchor":false,"options":[{"option":"A","is_key":false,"n":24,"by_quarter":[0.3088,0.2357,0.246,0.0095]},{"option":"B","is_key":true,"n":62,"by_quarter":[0.1193,0.364,0.6119,0.9714]},{"option":"C","is_key":false,"n":11,"by_quarter":[0.2211,0.0845,0.0516,0.0095]},{"option":"D","is_key":false,"n":23,"by_quarter":[0.3509,0.3158,0.0905,0.0095]}],"flags":[],"bank":{"discrimination":0.7577042606519999,"p":0.5862907268172001,"seconds":35.7,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694,"c":null,"steps":[],"held":false}},{"id":"q06","n":120,"points":5.0,"p":0.48433583959899995,"discrimination":0.92656641604,"item_rest":0.5889890799515276,"seconds":36.875,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026,"c":null,"steps":null,"se_a":0.48300985330699403,"se_b":0.1559598954436529,"se_c":null,"misfit":0.027059891469362767,"anchor":false,"options":[{"option":"A","is_key":true,"n":45,"by_quarter":[0.0211,0.1123,0.419,0.9476]},{"option":"B","is_key":false,"n":24,"by_quarter":[0.3193,0.2529,0.1944,0.0333]},{"option":"C","is_key":false,"n":23,"by_quarter":[0.2632,0.3146,0.1889,0.0]},{"option":"D","is_key":false,"n":28,"by_quarter":[0.3965,0.3202,0.1976,0.019]}],"flags":[],"bank":{"discrimination":0.843253132832,"p":0.5274686716792,"seconds":47.5,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026,"c":null,"steps":[],"held":false}},{"id":"q07","n":120,"points":5.0,"p":0.411904761905,"discrimination":0.82380952381,"item_rest":0.5397453153997418,"seconds":37.375,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093,"c":null,"steps":null,"se_a":0.4180890284187231,"se_b":0.17280502829664343,"se_c":null,"misfit":0.02027429806852527,"anchor":false,"options":[{"option":"A","is_key":false,"n":21,"by_quarter":[0.2526,0.2529,0.1611,0.0333]},{"option":"B","is_key":false,"n":36,"by_quarter":[0.3614,0.4219,0.3071,0.1095]},{"option":"C","is_key":false,"n":22,"by_quarter":[0.386,0.1863,0.1278,0.0333]},{"option":"D","is_key":true,"n":41,"by_quarter":[0.0,0.1389,0.404,0.8238]}],"flags":[],"bank":{"discrimination":0.753047619048,"p":0.44952380952400006,"seconds":35.9,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093,"c":null,"steps":[],"held":false}}],"bank":"maths","exam_id":"quiz-1","sitting_id":"morning","revision":1,"bank_version":2,"recomputed":[],"part":1,"parts":1}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674227', 0),
(68, 'sitting.withdrawn', 'd5df65a0044f30f7642c14c315f75a77', 'a4be8180725245cdbd5afa6e4f8d959c', CAST('{"specversion":"1.0","id":"d5df65a0044f30f7642c14c315f75a77","source":"wenda","type":"sitting.withdrawn","time":"2025-03-10T02:00:28.804409Z","datacontenttype":"application/json","correlationid":"a4be8180725245cdbd5afa6e4f8d959c","data":{"bank":"maths","sitting_id":"mistake","bank_version":3}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674230', 0),
(69, 'results.rejected', '2f207bc4c634ae8f78e485655942707b', '0d23861309257ef8e0a93b85d6374fcf', CAST('{"specversion":"1.0","id":"2f207bc4c634ae8f78e485655942707b","source":"wenda","type":"results.rejected","time":"2025-03-10T02:00:29.050960Z","datacontenttype":"application/json","correlationid":"0d23861309257ef8e0a93b85d6374fcf","data":{"bank":"history","exam_id":"quiz-1","sitting_id":"quiz-1","cause":"no bank is named ''history''"}}' AS BLOB), NULL, '', '2025-03-10 02:00:31.674232', 0),
(70, 'question.tried', '2d9fcaac055af64c7a9da4ee1f845a86', '2d9fcaac055af64c7a9da4ee1f845a86', CAST('{"question":"忘記密碼怎麼辦？"}' AS BLOB), NULL, '', '2025-03-10 02:00:31.677298', 0),
(71, 'suggestions.wanted', 'ccdfce75f35d0b4fa5ffdd878b01404b', 'ccdfce75f35d0b4fa5ffdd878b01404b', CAST('{}' AS BLOB), NULL, '', '2025-03-10 02:00:31.679080', 0),
(72, 'results.graded', '677ee30b0f7ca6c3f723f556a0f6b1e2', '677ee30b0f7ca6c3f723f556a0f6b1e2', CAST('{"bank":"maths","exam_id":"quiz-1","results":[{"candidate":"s0","scores":{"q02":0.0,"q03":5.0,"q04":5.0},"choices":{"q02":"A","q03":"D","q04":"C"},"seconds":{"q02":45,"q03":45,"q04":30},"group":"A"},{"candidate":"s1","scores":{"q02":0.0,"q03":5.0,"q04":0.0},"choices":{"q02":"A","q03":"D","q04":"B"},"seconds":{"q02":30,"q03":30,"q04":30},"group":"B"},{"candidate":"s2","scores":{"q02":0.0,"q03":0.0,"q04":0.0},"choices":{"q02":"D","q03":"B","q04":"B"},"seconds":{"q02":45,"q03":45,"q04":30},"group":"A"}],"sitting_id":"makeup"}' AS BLOB), NULL, '', '2025-03-10 02:00:31.681127', 0);

CREATE TABLE inbox (
    fingerprint BLOB NOT NULL,
    queue VARCHAR NOT NULL,
    handled_at DATETIME NOT NULL,
    correlation_id VARCHAR NOT NULL,
    decision JSON NOT NULL,
    PRIMARY KEY (fingerprint, queue)
);
CREATE INDEX ix_inbox_handled_at ON inbox (handled_at);
CREATE INDEX ix_inbox_correlation_id ON inbox (correlation_id);
INSERT INTO "inbox" VALUES
(X'1f7b3e184a7a81ed5d660161616d6ff0', 'mail.trials', '2025-03-10 02:00:12.716557', 'dc1d47df5b4fe0cb59e47971056b0211', '{"outcome":"works"}'),
(X'070bcd77b88e38ef00e84152836cb813', 'mail.arrivals', '2025-03-10 02:00:13.584269', 'efa6670d726861ca', '{"outcome":"reply","reason":"matched","conversation_id":"efa6670d726861ca","entries":["password"]}'),
(X'addc5a764d2d0fdd53c4bb26071c7fcf', 'mail.replies', '2025-03-10 02:00:13.704675', 'efa6670d726861ca', '{"outcome":"sent","reply_id":"7f65ddb572f82e1e"}'),
(X'e8aa2af434111e17ee183d8f363ab226', 'mail.filing', '2025-03-10 02:00:13.784765', 'efa6670d726861ca', '{"outcome":"filed","reply_id":"7f65ddb572f82e1e"}'),
(X'2b89757f3039109816f03952b8b35448', 'mail.arrivals', '2025-03-10 02:00:14.059850', 'debead37108c0e24', '{"outcome":"reply","reason":"matched","conversation_id":"debead37108c0e24","entries":["password"]}'),
(X'a4797e43dcbe75f8501e7ce1cee5eb39', 'mail.replies', '2025-03-10 02:00:14.222076', 'debead37108c0e24', '{"outcome":"sent","reply_id":"59f82a904d0a2768"}'),
(X'acc425711c19c2b26ba9197db2a0664f', 'mail.filing', '2025-03-10 02:00:14.280880', 'debead37108c0e24', '{"outcome":"filed","reply_id":"59f82a904d0a2768"}'),
(X'3c9f05c8e8c50b66400cebc35a2076af', 'mail.arrivals', '2025-03-10 02:00:14.481766', '7c40759ae796e826', '{"outcome":"escalate","reason":"unsure","conversation_id":"7c40759ae796e826","entries":[]}'),
(X'03e7d346473d59081a55679e58c2ae9d', 'mail.escalations', '2025-03-10 02:00:14.586770', '7c40759ae796e826', '{"outcome":"team told","reason":"unsure"}'),
(X'2fcb127358b42eb39cc8ff062ed44e39', 'mail.replies', '2025-03-10 02:00:14.613719', '7c40759ae796e826', '{"outcome":"sent","reply_id":"496c441d9b6f33ef"}'),
(X'182921e94dcbbe1e6d80fec7bf49c3be', 'mail.webhooks', '2025-03-10 02:00:14.748592', '7c40759ae796e826', '{"outcome":"posted"}'),
(X'3991d6e4ee7184a042164e51bf64e5b8', 'mail.replies', '2025-03-10 02:00:14.864240', '7c40759ae796e826', '{"outcome":"sent","reply_id":"207654be783cd1c5"}'),
(X'81a16c4ade6c051fcf9d17262664347d', 'mail.filing', '2025-03-10 02:00:14.895842', '7c40759ae796e826', '{"outcome":"filed","reply_id":"496c441d9b6f33ef"}'),
(X'0a036020b2ed24e39be147ebadd3cc78', 'mail.filing', '2025-03-10 02:00:14.932039', '7c40759ae796e826', '{"outcome":"not filed","reply_id":"207654be783cd1c5"}'),
(X'1a9082cdf406be3b43f2a708731665c2', 'mail.arrivals', '2025-03-10 02:00:15.108824', '538f6ef0430c3155', '{"outcome":"escalate","reason":"unsure","conversation_id":"538f6ef0430c3155","entries":[]}'),
(X'9e8a980f90f37a9f0815530a96bf83e4', 'mail.escalations', '2025-03-10 02:00:15.205345', '538f6ef0430c3155', '{"outcome":"team told","reason":"unsure"}'),
(X'28bb03502da4d8533419aba217bb1b66', 'mail.replies', '2025-03-10 02:00:15.243291', '538f6ef0430c3155', '{"outcome":"sent","reply_id":"1d935291c2f7cff6"}'),
(X'40ff55aa05acdaca7ee3779c41c840a9', 'mail.replies', '2025-03-10 02:00:15.476829', '538f6ef0430c3155', '{"outcome":"sent","reply_id":"5060f2cd87b4e3c7"}'),
(X'8bc4096a013755b676083649d8f6feef', 'mail.filing', '2025-03-10 02:00:15.488024', '538f6ef0430c3155', '{"outcome":"filed","reply_id":"1d935291c2f7cff6"}'),
(X'42c3a1a7cba3f069e01f07584aa85d79', 'mail.filing', '2025-03-10 02:00:15.529224', '538f6ef0430c3155', '{"outcome":"not filed","reply_id":"5060f2cd87b4e3c7"}'),
(X'20526de28b51be62af27c8f3a6f570d6', 'mail.arrivals', '2025-03-10 02:00:16.018737', '8087c51584206395', '{"outcome":"ignore","reason":"auto-reply","conversation_id":null,"entries":[]}'),
(X'36fe0681ee53cc69e78f617c4a3398b6', 'mail.questions', '2025-03-10 02:00:16.434110', '045d3ba3dea1e109d7d3dd0455f9b70c', '{"outcome":"tried","reason":"matched"}'),
(X'97f2a3131d09dd407d2a4f7a90129024', 'mail.ratings', '2025-03-10 02:00:16.452524', 'efa6670d726861ca', '{"outcome":"helped"}'),
(X'45df2cb239409d999d480991c7fc0e3c', 'mail.suggestions', '2025-03-10 02:00:23.220752', 'e5ef24d0bf9eeb6a9072bcd04dcd9749', '{"outcome":"grouped","groups":2}'),
(X'6d338d78a4e55872876d16d6bcb48c88', 'assembly.requests', '2025-03-10 02:00:23.364811', '85128ad6b436ae5608ece4b06a507f25', '{"outcome":"assembled","bank":"maths","exam_id":"quiz-1","forms":1,"objective":0.42749999999999994}'),
(X'a3215fb37f5c610b7dd29e26d605823e', 'calibration.papers', '2025-03-10 02:00:23.380199', '85128ad6b436ae5608ece4b06a507f25', '{"outcome":"noted","shuffled_papers":0}'),
(X'6bd60c6befd12d468927ff4571e8c763', 'assembly.requests', '2025-03-10 02:00:23.577001', '5e1c490f8ff3d265487337ff0ec360ed', '{"outcome":"infeasible","bank":"maths","exam_id":"too-long","conflict":["rule 1"]}'),
(X'98c392108e7916efe79e5c499bc3697b', 'assembly.requests', '2025-03-10 02:00:23.876628', 'c24c8095099b00c007a8e33317d47c46', '{"outcome":"assembled","bank":"maths","exam_id":"quiz-2","forms":1,"objective":1.0}'),
(X'bf4bb87f571a838af7b0506dfc797b48', 'calibration.papers', '2025-03-10 02:00:23.940602', 'c24c8095099b00c007a8e33317d47c46', '{"outcome":"noted","shuffled_papers":2}'),
(X'b388c8436150c37901997664346e54e4', 'calibration.results', '2025-03-10 02:00:24.128144', 'd7892db114fbcf73bdcabb4928b37f7a', '{"outcome":"accepted","bank":"maths","sitting":"morning","rows":120}'),
(X'd14ffa77b8e4e9beed040eace190cc02', 'calibration.due', '2025-03-10 02:00:28.293547', 'd7892db114fbcf73bdcabb4928b37f7a', '{"outcome":"calibrated","bank":"maths","sitting":"morning","revision":1,"candidates":120}'),
(X'a07b012e09f23d8827267e55d2ec6049', 'calibration.results', '2025-03-10 02:00:28.541877', '180c04ba83e878ed26482d2f39f7b545', '{"outcome":"accepted","bank":"maths","sitting":"mistake","rows":2}'),
(X'2aba0a442a600b72120f236ea64c7378', 'calibration.due', '2025-03-10 02:00:28.804449', 'a4be8180725245cdbd5afa6e4f8d959c', '{"outcome":"withdrawn","bank":"maths","sitting":"mistake"}'),
(X'fee44db89b419794f4dfec1fecc19148', 'calibration.results', '2025-03-10 02:00:28.811567', 'b375932e5c1de066261069103c5b79ca', '{"outcome":"accepted","bank":"maths","sitting":"evening","rows":3}');

CREATE TABLE outcome (
    id INTEGER NOT NULL,
    type VARCHAR NOT NULL,
    event_id VARCHAR NOT NULL,
    correlation_id VARCHAR NOT NULL,
    body BLOB NOT NULL,
    request BLOB NOT NULL,
    created_at DATETIME NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX ix_outcome_created_at ON outcome (created_at);
CREATE INDEX ix_outcome_request ON outcome (request);
CREATE INDEX ix_outcome_correlation_id ON outcome (correlation_id);
INSERT INTO "outcome" VALUES
(1, 'mailbox.tried', 'ba78cfa48406c6dda8986ad16b3998a9', 'dc1d47df5b4fe0cb59e47971056b0211', CAST('{"specversion":"1.0","id":"ba78cfa48406c6dda8986ad16b3998a9","source":"wenda","type":"mailbox.tried","time":"2025-03-10T02:00:12.716502Z","datacontenttype":"application/json","correlationid":"dc1d47df5b4fe0cb59e47971056b0211","data":{"reading_fault":"","sending_fault":""}}' AS BLOB), X'1f7b3e184a7a81ed5d660161616d6ff0', '2025-03-10 02:00:12.721877'),
(2, 'question.decided', 'd32c61c64c4df7366a2f411228d561aa', '045d3ba3dea1e109d7d3dd0455f9b70c', CAST('{"specversion":"1.0","id":"d32c61c64c4df7366a2f411228d561aa","source":"wenda","type":"question.decided","time":"2025-03-10T02:00:16.434046Z","datacontenttype":"application/json","correlationid":"045d3ba3dea1e109d7d3dd0455f9b70c","data":{"verdict":{"entries":["refund"],"reason":"matched","matches":[{"faq_id":"refund","score":0.7304},{"faq_id":"payment","score":0.1783},{"faq_id":"handouts","score":0.0}],"threshold":0.42,"parts":[{"text":"可以退費嗎?","matches":[{"faq_id":"refund","score":0.7304},{"faq_id":"payment","score":0.1783},{"faq_id":"handouts","score":0.0}],"confidence":0.6635,"words":["退费","吗"],"nearest":[{"faq_id":"refund","similarity":0.5704,"phrasing":"課程不適合可以退費嗎？","mail_id":null},{"faq_id":"payment","similarity":0.3179,"phrasing":"可以刷卡付學費嗎？","mail_id":null},{"faq_id":"payment","similarity":0.3115,"phrasing":"學費可以轉帳嗎？","mail_id":null}]}]}}}' AS BLOB), X'36fe0681ee53cc69e78f617c4a3398b6', '2025-03-10 02:00:16.438734'),
(3, 'suggestions.made', '9c5e34e6337d347ee28baff12d5f49c6', 'e5ef24d0bf9eeb6a9072bcd04dcd9749', CAST('{"specversion":"1.0","id":"9c5e34e6337d347ee28baff12d5f49c6","source":"wenda","type":"suggestions.made","time":"2025-03-10T02:00:23.220705Z","datacontenttype":"application/json","correlationid":"e5ef24d0bf9eeb6a9072bcd04dcd9749","data":{"groups":[["538f6ef0430c3155"],["7c40759ae796e826"]]}}' AS BLOB), X'45df2cb239409d999d480991c7fc0e3c', '2025-03-10 02:00:23.222018'),
(4, 'exam.assembled', '53bfcdcfebeb97ad747a7fb291bda076', '85128ad6b436ae5608ece4b06a507f25', CAST('{"specversion":"1.0","id":"53bfcdcfebeb97ad747a7fb291bda076","source":"wenda","type":"exam.assembled","time":"2025-03-10T02:00:23.364735Z","datacontenttype":"application/json","correlationid":"85128ad6b436ae5608ece4b06a507f25","data":{"status":"assembled","bank":"maths","exam_id":"quiz-1","title":"第一次小考","bank_version":1,"dry_run":false,"delivery":"same","method":"auto","seed":1,"objective":0.42749999999999994,"bound":0.4275,"optimal":true,"seconds":0.005241319999981897,"notes":["Mean discrimination favours a few long items. A `count` rule sets how many there are."],"part":1,"parts":1,"defaults":{},"predicted":[],"forms":[{"form":1,"items":["q01","q03","q02","q04","q05","q06","q07","essay"],"points":[5.0,5.0,5.0,5.0,5.0,5.0,5.0,2.0],"sections":[{"title":"single","count":7,"points":35.0},{"title":"essay","count":1,"points":2.0}],"objective":0.42749999999999994,"difficulty":0.756757,"rules":{"rule 1":8.0,"rule 2":8.0}}],"papers":[]}}' AS BLOB), X'6d338d78a4e55872876d16d6bcb48c88', '2025-03-10 02:00:23.365835'),
(5, 'exam.rejected', 'f07b88077a2647e56f96f5c1b24ee438', '5e1c490f8ff3d265487337ff0ec360ed', CAST('{"specversion":"1.0","id":"f07b88077a2647e56f96f5c1b24ee438","source":"wenda","type":"exam.rejected","time":"2025-03-10T02:00:23.576950Z","datacontenttype":"application/json","correlationid":"5e1c490f8ff3d265487337ff0ec360ed","data":{"status":"infeasible","bank":"maths","exam_id":"too-long","reason":"rule 1 needs at least 500 items; the bank has 47","conflict":["rule 1"],"advice":["rule 1 needs at least 500 items; the bank has 47"],"seconds":0.005487550999987434}}' AS BLOB), X'6bd60c6befd12d468927ff4571e8c763', '2025-03-10 02:00:23.578270'),
(6, 'exam.assembled', '2a9c839949a8e69ef0ec76c36ab0cc11', 'c24c8095099b00c007a8e33317d47c46', CAST('{"specversion":"1.0","id":"2a9c839949a8e69ef0ec76c36ab0cc11","source":"wenda","type":"exam.assembled","time":"2025-03-10T02:00:23.876514Z","datacontenttype":"application/json","correlationid":"c24c8095099b00c007a8e33317d47c46","data":{"status":"assembled","bank":"maths","exam_id":"quiz-2","title":"","bank_version":1,"dry_run":false,"delivery":"shuffled","method":"auto","seed":2,"objective":1.0,"bound":1.0,"optimal":true,"seconds":0.008046451999916826,"notes":[],"part":1,"parts":1,"defaults":{"a":{"value":1.0,"items":["q18","q21","q33","pairs"]},"b":{"value":"ln((1 - p) / p)","items":["q18","q21","q33","pairs"]}},"predicted":[],"forms":[{"form":1,"items":["q18","q21","q33","pairs"],"points":[5.0,5.0,5.0,1.0],"sections":[{"title":"single","count":3,"points":15.0},{"title":"matching","count":1,"points":1.0}],"objective":1.0,"difficulty":0.5,"rules":{"four items":4.0,"rule 2":1.0,"rule 3":{"easy":3.0,"hard":1.0},"rule 4":0.0}}],"papers":[{"candidate":"s0","form":1,"items":["q21","q18","q33","pairs"],"options":{"q18":"BCAD","q21":"BDAC","q33":"CBAD"},"keys":{"q18":"C","q21":"D","q33":"C"}},{"candidate":"s1","form":1,"items":["q33","q18","q21","pairs"],"options":{"q18":"ACDB","q21":"DABC","q33":"ABDC"},"keys":{"q18":"A","q21":"D","q33":"A"}}]}}' AS BLOB), X'98c392108e7916efe79e5c499bc3697b', '2025-03-10 02:00:23.877851'),
(7, 'results.accepted', 'eb5585d10fc22a2a25fba39e7e10c620', 'd7892db114fbcf73bdcabb4928b37f7a', CAST('{"specversion":"1.0","id":"eb5585d10fc22a2a25fba39e7e10c620","source":"wenda","type":"results.accepted","time":"2025-03-10T02:00:24.128091Z","datacontenttype":"application/json","correlationid":"d7892db114fbcf73bdcabb4928b37f7a","data":{"bank":"maths","exam_id":"quiz-1","sitting_id":"morning","rows":120,"closes_at":null,"calibrating":true}}' AS BLOB), X'b388c8436150c37901997664346e54e4', '2025-03-10 02:00:24.136981'),
(8, 'items.calibrated', '3cceae67db1e2368dbc1868b318b2e78', 'd7892db114fbcf73bdcabb4928b37f7a', CAST('{"specversion":"1.0","id":"3cceae67db1e2368dbc1868b318b2e78","source":"wenda","type":"items.calibrated","time":"2025-03-10T02:00:28.293428Z","datacontenttype":"application/json","correlationid":"d7892db114fbcf73bdcabb4928b37f7a","data":{"candidates":120,"model":"mixed","converged":true,"log_likelihood":-557.3307449817657,"seconds":0.10476569900004051,"alpha":0.6506893066142505,"sem":5.5841806229107345,"reliability":0.735054842158665,"linked":false,"ability_mean":0.0,"ability_sd":1.0,"notes":["The scale is unlinked: no item was calibrated before, so this class counts as average. Its values cannot be compared with those of other sittings."],"items":[{"id":"essay","n":120,"points":2.0,"p":0.275,"discrimination":0.516666666666,"item_rest":0.5221203973807647,"seconds":38.625,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"c":null,"steps":[0.564974242348492,1.6750435551384781],"se_a":0.3151777695471671,"se_b":0.20144383787868492,"se_c":null,"misfit":0.014240032766817665,"anchor":false,"options":[],"flags":[],"bank":{"discrimination":0.49333333333280005,"p":0.32,"seconds":48.9,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"c":null,"steps":[0.564974242348492,1.6750435551384781],"held":false}},{"id":"q01","n":120,"points":5.0,"p":0.120551378446,"discrimination":-0.222055137844,"item_rest":-0.3504888570193899,"seconds":38.375,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"c":null,"steps":null,"se_a":0.1065584668816818,"se_b":0.6868591251004299,"se_c":null,"misfit":0.14728999224990344,"anchor":false,"options":[{"option":"A","is_key":false,"n":86,"by_quarter":[0.493,0.7292,0.673,0.9714]},{"option":"B","is_key":true,"n":14,"by_quarter":[0.2316,0.1018,0.1238,0.0095]},{"option":"C","is_key":false,"n":7,"by_quarter":[0.1105,0.0284,0.0754,0.019]},{"option":"D","is_key":false,"n":13,"by_quarter":[0.1649,0.1406,0.1278,0.0]}],"flags":[{"kind":"mis-keyed","text":"Probably mis-keyed: the key may be A, not B. Of the strongest quarter, 97% chose A and 1% chose B.","subject":"A"},{"kind":"negative-discrimination","text":"Weak candidates did better on it than strong ones. Check its key and its wording.","subject":null}],"bank":{"discrimination":-0.1096441102752,"p":0.2764411027568,"seconds":36.7,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"c":null,"steps":[],"held":true}},{"id":"q02","n":120,"points":5.0,"p":0.6464912280705,"discrimination":0.640350877193,"item_rest":0.35506017118646854,"seconds":36.375,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373,"c":null,"steps":null,"se_a":0.27435409641123487,"se_b":0.2308056601036995,"se_c":null,"misfit":0.006739308942033716,"anchor":false,"options":[{"option":"A","is_key":false,"n":12,"by_quarter":[0.1544,0.1456,0.1,0.0]},{"option":"B","is_key":true,"n":84,"by_quarter":[0.3263,0.6404,0.8667,0.9667]},{"option":"C","is_key":false,"n":12,"by_quarter":[0.2316,0.1351,0.0333,0.0]},{"option":"D","is_key":false,"n":12,"by_quarter":[0.2877,0.0789,0.0,0.0333]}],"flags":[],"bank":{"discrimination":0.6022807017544,"p":0.6771929824563999,"seconds":47.1,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373,"c":null,"steps":[],"held":false}},{"id":"q03","n":120,"points":5.0,"p":0.580701754386,"discrimination":0.771929824562,"item_rest":0.40987114931765306,"seconds":36.5,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613,"c":null,"steps":null,"se_a":0.3218063847591191,"se_b":0.18365464691491948,"se_c":null,"misfit":0.015210721580052454,"anchor":false,"options":[{"option":"A","is_key":false,"n":16,"by_quarter":[0.2982,0.2073,0.0278,0.0]},{"option":"B","is_key":false,"n":18,"by_quarter":[0.2754,0.1301,0.1611,0.0333]},{"option":"C","is_key":false,"n":13,"by_quarter":[0.2316,0.1462,0.0556,0.0]},{"option":"D","is_key":true,"n":73,"by_quarter":[0.1947,0.5164,0.7556,0.9667]}],"flags":[],"bank":{"discrimination":0.7015438596496,"p":0.6345614035088,"seconds":35.2,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613,"c":null,"steps":[],"held":false}},{"id":"q04","n":120,"points":5.0,"p":0.477318295739,"discrimination":0.8072681704260001,"item_rest":0.39542335104600296,"seconds":36.5,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564,"c":null,"steps":null,"se_a":0.2850960342949483,"se_b":0.18776273962211992,"se_c":null,"misfit":0.04725942812778287,"anchor":false,"options":[{"option":"A","is_key":false,"n":17,"by_quarter":[0.2526,0.1807,0.0667,0.0667]},{"option":"B","is_key":false,"n":11,"by_quarter":[0.2316,0.1351,0.0,0.0]},{"option":"C","is_key":true,"n":67,"by_quarter":[0.0737,0.5263,0.7524,0.881]},{"option":"D","is_key":false,"n":25,"by_quarter":[0.4421,0.1579,0.181,0.0524]}],"flags":[],"bank":{"discrimination":0.7358145363408001,"p":0.5418546365912,"seconds":47.2,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564,"c":null,"steps":[],"held":false}},{"id":"q05","n":120,"points":5.0,"p":0.5453634085215,"discrimination":0.8521303258149999,"item_rest":0.4280480240327788,"seconds":37.125,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694,"c":null,"steps":null,"se_a":0.31678096716590753,"se_b":0.17583334201438622,"se_c":null,"misfit":0.022241222239433322,"anchor":false,"options":[{"option":"A","is_key":false,"n":24,"by_quarter":[0.3088,0.2357,0.246,0.0095]},{"option":"B","is_key":true,"n":62,"by_quarter":[0.1193,0.364,0.6119,0.9714]},{"option":"C","is_key":false,"n":11,"by_quarter":[0.2211,0.0845,0.0516,0.0095]},{"option":"D","is_key":false,"n":23,"by_quarter":[0.3509,0.3158,0.0905,0.0095]}],"flags":[],"bank":{"discrimination":0.7577042606519999,"p":0.5862907268172001,"seconds":35.7,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694,"c":null,"steps":[],"held":false}},{"id":"q06","n":120,"points":5.0,"p":0.48433583959899995,"discrimination":0.92656641604,"item_rest":0.5889890799515276,"seconds":36.875,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026,"c":null,"steps":null,"se_a":0.48300985330699403,"se_b":0.1559598954436529,"se_c":null,"misfit":0.027059891469362767,"anchor":false,"options":[{"option":"A","is_key":true,"n":45,"by_quarter":[0.0211,0.1123,0.419,0.9476]},{"option":"B","is_key":false,"n":24,"by_quarter":[0.3193,0.2529,0.1944,0.0333]},{"option":"C","is_key":false,"n":23,"by_quarter":[0.2632,0.3146,0.1889,0.0]},{"option":"D","is_key":false,"n":28,"by_quarter":[0.3965,0.3202,0.1976,0.019]}],"flags":[],"bank":{"discrimination":0.843253132832,"p":0.5274686716792,"seconds":47.5,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026,"c":null,"steps":[],"held":false}},{"id":"q07","n":120,"points":5.0,"p":0.411904761905,"discrimination":0.82380952381,"item_rest":0.5397453153997418,"seconds":37.375,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093,"c":null,"steps":null,"se_a":0.4180890284187231,"se_b":0.17280502829664343,"se_c":null,"misfit":0.02027429806852527,"anchor":false,"options":[{"option":"A","is_key":false,"n":21,"by_quarter":[0.2526,0.2529,0.1611,0.0333]},{"option":"B","is_key":false,"n":36,"by_quarter":[0.3614,0.4219,0.3071,0.1095]},{"option":"C","is_key":false,"n":22,"by_quarter":[0.386,0.1863,0.1278,0.0333]},{"option":"D","is_key":true,"n":41,"by_quarter":[0.0,0.1389,0.404,0.8238]}],"flags":[],"bank":{"discrimination":0.753047619048,"p":0.44952380952400006,"seconds":35.9,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093,"c":null,"steps":[],"held":false}}],"bank":"maths","exam_id":"quiz-1","sitting_id":"morning","revision":1,"bank_version":2,"recomputed":[],"part":1,"parts":1}}' AS BLOB), X'd14ffa77b8e4e9beed040eace190cc02', '2025-03-10 02:00:28.295108'),
(9, 'results.accepted', '638a566b118c571e0c7a4fc8d9984c07', '180c04ba83e878ed26482d2f39f7b545', CAST('{"specversion":"1.0","id":"638a566b118c571e0c7a4fc8d9984c07","source":"wenda","type":"results.accepted","time":"2025-03-10T02:00:28.541841Z","datacontenttype":"application/json","correlationid":"180c04ba83e878ed26482d2f39f7b545","data":{"bank":"maths","exam_id":"quiz-1","sitting_id":"mistake","rows":2,"closes_at":null,"calibrating":false}}' AS BLOB), X'a07b012e09f23d8827267e55d2ec6049', '2025-03-10 02:00:28.544053'),
(10, 'sitting.withdrawn', 'd5df65a0044f30f7642c14c315f75a77', 'a4be8180725245cdbd5afa6e4f8d959c', CAST('{"specversion":"1.0","id":"d5df65a0044f30f7642c14c315f75a77","source":"wenda","type":"sitting.withdrawn","time":"2025-03-10T02:00:28.804409Z","datacontenttype":"application/json","correlationid":"a4be8180725245cdbd5afa6e4f8d959c","data":{"bank":"maths","sitting_id":"mistake","bank_version":3}}' AS BLOB), X'2aba0a442a600b72120f236ea64c7378', '2025-03-10 02:00:28.805203'),
(11, 'results.accepted', 'ae8916ea4d8b68ac86f53f5d97803b6a', 'b375932e5c1de066261069103c5b79ca', CAST('{"specversion":"1.0","id":"ae8916ea4d8b68ac86f53f5d97803b6a","source":"wenda","type":"results.accepted","time":"2025-03-10T02:00:28.811496Z","datacontenttype":"application/json","correlationid":"b375932e5c1de066261069103c5b79ca","data":{"bank":"maths","exam_id":"quiz-1","sitting_id":"evening","rows":3,"closes_at":"2025-03-12T02:00:28.556501Z","calibrating":false}}' AS BLOB), X'fee44db89b419794f4dfec1fecc19148', '2025-03-10 02:00:28.813588'),
(12, 'results.rejected', '2f207bc4c634ae8f78e485655942707b', '0d23861309257ef8e0a93b85d6374fcf', CAST('{"specversion":"1.0","id":"2f207bc4c634ae8f78e485655942707b","source":"wenda","type":"results.rejected","time":"2025-03-10T02:00:29.050960Z","datacontenttype":"application/json","correlationid":"0d23861309257ef8e0a93b85d6374fcf","data":{"bank":"history","exam_id":"quiz-1","sitting_id":"quiz-1","cause":"no bank is named ''history''"}}' AS BLOB), X'', '2025-03-10 02:00:29.050993');

CREATE TABLE parked (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    type VARCHAR NOT NULL,
    event_id VARCHAR NOT NULL,
    correlation_id VARCHAR NOT NULL,
    body BLOB NOT NULL,
    reply_to VARCHAR,
    queue VARCHAR NOT NULL,
    error VARCHAR NOT NULL,
    parked_at DATETIME NOT NULL
);
INSERT INTO "parked" VALUES
(1, 'webhook.due', '78e9ca99b7dd56e0415557ca6a014cb5', '538f6ef0430c3155', CAST('{"specversion":"1.0","id":"78e9ca99b7dd56e0415557ca6a014cb5","source":"wenda","type":"webhook.due","time":"2025-03-10T02:00:15.182979Z","datacontenttype":"application/json","correlationid":"538f6ef0430c3155","data":{"mail_id":"538f6ef0430c3155","conversation_id":"538f6ef0430c3155","reason":"unsure","is_news":true}}' AS BLOB), NULL, 'mail.webhooks', 'WebhookFailed: HTTP 500', '2025-03-10 02:00:15.799202');

CREATE TABLE lease (
    name VARCHAR NOT NULL,
    holder VARCHAR NOT NULL,
    expires_at DATETIME NOT NULL,
    PRIMARY KEY (name)
);
INSERT INTO "lease" VALUES
('embedded bus', 'desk.example.com:18425:466e23ef', '2025-03-10 02:00:42.249257'),
('old events', 'desk.example.com:18425:ac2b6879', '2025-03-10 02:00:42.279876'),
('service mail desk.example.com:18425', 'desk.example.com:18425:6e13b860', '2025-03-10 02:00:42.413160'),
('service assembly desk.example.com:18425', 'desk.example.com:18425:6aa34ac9', '2025-03-10 02:00:42.424410'),
('service calibration desk.example.com:18425', 'desk.example.com:18425:7fe11338', '2025-03-10 02:00:42.494452'),
('mailbox support@127.0.0.1/INBOX', 'desk.example.com:18425:0a0c03dd', '2025-03-10 02:00:43.312312');

CREATE TABLE flag (
    name VARCHAR NOT NULL,
    detail VARCHAR NOT NULL,
    since DATETIME NOT NULL,
    PRIMARY KEY (name)
);
INSERT INTO "flag" VALUES
('reported events-parked', 'Events are parked; see `wenda parked list`.', '2025-03-10 02:00:31.641629');

CREATE TABLE bank (
    name VARCHAR NOT NULL,
    version INTEGER NOT NULL,
    edits INTEGER NOT NULL,
    PRIMARY KEY (name)
);
INSERT INTO "bank" VALUES
('maths', 4, 1);

CREATE TABLE item (
    bank VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    authored VARCHAR NOT NULL,
    measured VARCHAR,
    reworded BOOLEAN NOT NULL,
    PRIMARY KEY (bank, id),
    FOREIGN KEY(bank) REFERENCES bank (name)
);
INSERT INTO "item" VALUES
('maths', 'q01', 2, '{"discrimination":0.34,"p":0.9,"seconds":30.0,"id":"q01","text":"計算 (−8) + 5 的值。","options":["13","−3","−13","3"],"answer":"B","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}', '{"discrimination":-0.1096441102752,"p":0.2764411027568,"seconds":36.7,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"c":null,"steps":[],"held":false}', 0),
('maths', 'q02', 3, '{"discrimination":0.45,"p":0.8,"seconds":90.0,"id":"q02","text":"計算 (−2)³ 的值。","options":["8","−8","−6","6"],"answer":"B","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}', '{"discrimination":0.6022807017544,"p":0.6771929824563999,"seconds":47.1,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373,"c":null,"steps":[]}', 0),
('maths', 'q03', 4, '{"discrimination":0.42,"p":0.85,"seconds":30.0,"id":"q03","text":"計算 12 − 4 × 2 的值。","options":["8","−4","16","4"],"answer":"D","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}', '{"discrimination":0.7015438596496,"p":0.6345614035088,"seconds":35.2,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613,"c":null,"steps":[]}', 0),
('maths', 'q04', 5, '{"discrimination":0.45,"p":0.8,"seconds":90.0,"id":"q04","text":"12 與 18 的最大公因數是多少？","options":["3","36","6","2"],"answer":"C","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}', '{"discrimination":0.7358145363408001,"p":0.5418546365912,"seconds":47.2,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564,"c":null,"steps":[]}', 0),
('maths', 'q05', 6, '{"discrimination":0.38,"p":0.75,"seconds":30.0,"id":"q05","text":"下列哪一個數是質數？","options":["27","29","21","33"],"answer":"B","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}', '{"discrimination":0.7577042606519999,"p":0.5862907268172001,"seconds":35.7,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694,"c":null,"steps":[]}', 0),
('maths', 'q06', 7, '{"discrimination":0.51,"p":0.7,"seconds":90.0,"id":"q06","text":"計算 2/3 + 1/4 的值。","options":["11/12","5/6","1/4","3/7"],"answer":"A","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}', '{"discrimination":0.843253132832,"p":0.5274686716792,"seconds":47.5,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026,"c":null,"steps":[]}', 0),
('maths', 'q07', 8, '{"discrimination":0.47,"p":0.6,"seconds":30.0,"id":"q07","text":"化簡 √48。","options":["2√6","16√3","3√4","4√3"],"answer":"D","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}', '{"discrimination":0.753047619048,"p":0.44952380952400006,"seconds":35.9,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093,"c":null,"steps":[]}', 0),
('maths', 'q08', 9, '{"discrimination":0.52,"p":0.6,"seconds":90.0,"id":"q08","text":"將 0.00052 寫成科學記號。","options":["52 × 10⁻⁴","5.2 × 10⁴","5.2 × 10⁻³","5.2 × 10⁻⁴"],"answer":"D","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}', NULL, 0),
('maths', 'q09', 10, '{"discrimination":0.57,"p":0.6,"seconds":30.0,"id":"q09","text":"展開 (x + 3)²。","options":["x² + 6x + 9","x² + 9","x² + 3x + 9","x² + 6x + 6"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}', NULL, 0),
('maths', 'q10', 11, '{"discrimination":0.5,"p":0.55,"seconds":90.0,"id":"q10","text":"因式分解 x² − 5x + 6。","options":["(x − 2)(x − 3)","(x − 1)(x − 6)","(x + 2)(x + 3)","(x + 1)(x − 6)"],"answer":"A","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}', NULL, 0),
('maths', 'q11', 12, '{"discrimination":0.44,"p":0.45,"seconds":30.0,"id":"q11","text":"等差數列 3, 7, 11, … 的第 20 項是多少？","options":["80","75","79","83"],"answer":"C","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}', NULL, 0),
('maths', 'q12', 13, '{"discrimination":0.48,"p":0.35,"seconds":90.0,"id":"q12","text":"若 a + b = 5 且 ab = 6，則 a² + b² 是多少？","options":["19","25","13","37"],"answer":"C","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}', NULL, 0),
('maths', 'q13', 14, '{"discrimination":0.34,"p":0.9,"seconds":30.0,"id":"q13","text":"解方程式 x + 7 = 12。","options":["x = 5","x = 19","x = −5","x = 7"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q14', 15, '{"discrimination":0.45,"p":0.8,"seconds":90.0,"id":"q14","text":"解方程式 3x − 4 = 11。","options":["x = 5","x = 7/3","x = 15","x = −5"],"answer":"A","type":"single","points":5.0,"level":"hard","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q15', 16, '{"discrimination":0.46,"p":0.7,"seconds":30.0,"id":"q15","text":"解方程式 2(x − 1) = x + 6。","options":["x = 7","x = 8","x = 4","x = 5"],"answer":"B","type":"single","points":5.0,"level":"easy","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q16', 17, '{"discrimination":0.48,"p":0.75,"seconds":90.0,"id":"q16","text":"若 3 : 5 = x : 20，則 x 是多少？","options":["18","4","15","12"],"answer":"D","type":"single","points":5.0,"level":"hard","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q17', 18, '{"discrimination":0.54,"p":0.65,"seconds":30.0,"id":"q17","text":"若 x + y = 10 且 x − y = 4，則 x 是多少？","options":["3","7","14","6"],"answer":"B","type":"single","points":5.0,"level":"easy","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q18', 19, '{"discrimination":0.52,"p":0.5,"seconds":90.0,"id":"q18","text":"解不等式 −2x > 6。","options":["x < −3","x < 3","x > 3","x > −3"],"answer":"A","type":"single","points":5.0,"level":"hard","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q19', 20, '{"discrimination":0.51,"p":0.7,"seconds":30.0,"id":"q19","text":"方程式 x² = 49 的所有解是什麼？","options":["只有 −7","只有 7","49 和 −49","7 和 −7"],"answer":"D","type":"single","points":5.0,"level":"easy","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q20', 21, '{"discrimination":0.5,"p":0.55,"seconds":90.0,"id":"q20","text":"一件外套打八折後售價 960 元，原價是多少元？","options":["1152","768","1200","1160"],"answer":"C","type":"single","points":5.0,"level":"hard","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q21', 22, '{"discrimination":0.52,"p":0.5,"seconds":30.0,"id":"q21","text":"雞和兔共 10 隻，共有 28 隻腳。兔有幾隻？","options":["6","5","4","3"],"answer":"C","type":"single","points":5.0,"level":"easy","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q22', 23, '{"discrimination":0.38,"p":0.35,"seconds":90.0,"id":"q22","text":"方程式 x² − 6x + k = 0 有重根，則 k 是多少？","options":["6","9","3","36"],"answer":"B","type":"single","points":5.0,"level":"hard","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q23', 24, '{"discrimination":0.51,"p":0.4,"seconds":30.0,"id":"q23","text":"父親今年 40 歲，兒子 10 歲。幾年後父親的年齡是兒子的 3 倍？","options":["15","3","10","5"],"answer":"D","type":"single","points":5.0,"level":"easy","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q24', 25, '{"discrimination":0.38,"p":0.35,"seconds":90.0,"id":"q24","text":"一件工作，甲獨做需 6 天，乙獨做需 3 天。兩人合做需幾天？","options":["4.5","2","1.5","9"],"answer":"B","type":"single","points":5.0,"level":"hard","concepts":{"方程式":1.0}}', NULL, 0),
('maths', 'q25', 26, '{"discrimination":0.32,"p":0.85,"seconds":30.0,"id":"q25","text":"點 (−2, 3) 在第幾象限？","options":["第一象限","第四象限","第二象限","第三象限"],"answer":"C","type":"single","points":5.0,"level":"easy","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q26', 27, '{"discrimination":0.37,"p":0.85,"seconds":90.0,"id":"q26","text":"若 f(x) = 2x + 1，則 f(3) 是多少？","options":["5","6","9","7"],"answer":"D","type":"single","points":5.0,"level":"hard","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q27', 28, '{"discrimination":0.49,"p":0.65,"seconds":30.0,"id":"q27","text":"直線 y = 3x − 6 與 y 軸交於哪一點？","options":["(2, 0)","(−6, 0)","(0, −6)","(0, 3)"],"answer":"C","type":"single","points":5.0,"level":"easy","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q28', 29, '{"discrimination":0.46,"p":0.7,"seconds":90.0,"id":"q28","text":"y 與 x 成正比，且 x = 2 時 y = 10。x = 5 時 y 是多少？","options":["20","25","4","13"],"answer":"B","type":"single","points":5.0,"level":"hard","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q29', 30, '{"discrimination":0.6,"p":0.55,"seconds":30.0,"id":"q29","text":"y 與 x 成反比，且 x = 3 時 y = 8。x = 6 時 y 是多少？","options":["4","11","16","2"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q30', 31, '{"discrimination":0.55,"p":0.55,"seconds":90.0,"id":"q30","text":"通過 (1, 2) 與 (3, 8) 兩點的直線，斜率是多少？","options":["6","1/3","2","3"],"answer":"D","type":"single","points":5.0,"level":"hard","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q31', 32, '{"discrimination":0.49,"p":0.65,"seconds":30.0,"id":"q31","text":"點 (4, −1) 對 x 軸的對稱點是哪一點？","options":["(4, 1)","(−4, 1)","(−1, 4)","(−4, −1)"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q32', 33, '{"discrimination":0.5,"p":0.55,"seconds":90.0,"id":"q32","text":"拋物線 y = (x − 2)² + 5 的頂點是哪一點？","options":["(2, 5)","(−2, 5)","(5, 2)","(2, −5)"],"answer":"A","type":"single","points":5.0,"level":"hard","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q33', 34, '{"discrimination":0.47,"p":0.5,"seconds":30.0,"id":"q33","text":"直線 y = x + 1 與 y = −x + 5 交於哪一點？","options":["(2, 3)","(3, 2)","(1, 2)","(3, 4)"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q34', 35, '{"discrimination":0.38,"p":0.35,"seconds":90.0,"id":"q34","text":"二次函數 y = x² − 4x + 7 的最小值是多少？","options":["7","3","2","−4"],"answer":"B","type":"single","points":5.0,"level":"hard","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q35', 36, '{"discrimination":0.51,"p":0.4,"seconds":30.0,"id":"q35","text":"將 y = x² 的圖形向左平移 3 單位，所得的函數是什麼？","options":["y = (x + 3)²","y = x² − 3","y = (x − 3)²","y = x² + 3"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q36', 37, '{"discrimination":0.45,"p":0.3,"seconds":90.0,"id":"q36","text":"直線 y = −2x + 8 與兩坐標軸圍成的三角形，面積是多少？","options":["16","32","12","8"],"answer":"A","type":"single","points":5.0,"level":"hard","concepts":{"函數":1.0}}', NULL, 0),
('maths', 'q37', 38, '{"discrimination":0.39,"p":0.9,"seconds":30.0,"id":"q37","text":"三角形的兩個內角是 50° 和 60°，第三個內角是幾度？","options":["80°","110°","70°","60°"],"answer":"C","type":"single","points":5.0,"level":"easy","concepts":{"幾何":1.0}}', NULL, 0),
('maths', 'q38', 39, '{"discrimination":0.51,"p":0.7,"seconds":90.0,"id":"q38","text":"35° 的補角是幾度？","options":["325°","65°","55°","145°"],"answer":"D","type":"single","points":5.0,"level":"hard","concepts":{"幾何":1.0}}', NULL, 0),
('maths', 'q39', 40, '{"discrimination":0.32,"p":0.85,"seconds":30.0,"id":"q39","text":"底 10 公分、高 6 公分的三角形，面積是多少平方公分？","options":["30","16","60","32"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"幾何":1.0}}', NULL, 0),
('maths', 'q40', 41, '{"discrimination":0.43,"p":0.75,"seconds":90.0,"id":"q40","text":"直角三角形的兩股長為 6 和 8，斜邊長是多少？","options":["100","14","10","7"],"answer":"C","type":"single","points":5.0,"level":"hard","concepts":{"幾何":1.0}}', NULL, 0),
('maths', 'q41', 42, '{"discrimination":0.41,"p":0.7,"seconds":30.0,"id":"q41","text":"半徑為 5 的圓，面積是多少？","options":["25π","100π","10π","5π"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"幾何":1.0}}', NULL, 0),
('maths', 'q42', 43, '{"discrimination":0.52,"p":0.6,"seconds":90.0,"id":"q42","text":"六邊形的內角和是幾度？","options":["540°","1080°","360°","720°"],"answer":"D","type":"single","points":5.0,"level":"hard","concepts":{"幾何":1.0}}', NULL, 0),
('maths', 'q43', 44, '{"discrimination":0.44,"p":0.65,"seconds":30.0,"id":"q43","text":"下列哪一組長度可以圍成三角形？","options":["4、5、6","3、3、7","2、3、6","1、2、3"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"幾何":1.0}}', NULL, 0),
('maths', 'q44', 45, '{"discrimination":0.51,"p":0.7,"seconds":90.0,"id":"q44","text":"等腰三角形的頂角是 40°，一個底角是幾度？","options":["50°","40°","70°","140°"],"answer":"C","type":"single","points":5.0,"level":"hard","concepts":{"幾何":1.0}}', NULL, 0),
('maths', 'essay', 46, '{"discrimination":0.4,"p":0.5,"seconds":90.0,"id":"essay","text":"說明為什麼兩個奇數的和是偶數。","type":"essay","points":2.0,"level":"hard","concepts":{"數與式":1.0},"passage":"parity","passage_text":"整數分為奇數與偶數。"}', '{"discrimination":0.49333333333280005,"p":0.32,"seconds":48.9,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"c":null,"steps":[0.564974242348492,1.6750435551384781]}', 0),
('maths', 'figure', 47, '{"model":"3pl","a":1.1,"b":0.2,"c":0.1,"id":"figure","markup":"html","text":"<p>圖中有幾個點？<img src=\"dot.png\"></p>","answer":"1","responses":[{"answer":"1","feedback":"正確","tolerance":0.1},{"answer":"*","credit":0.0,"feedback":"再數一次"}],"explanation":"只有一個。","feedback_right":"答對了","feedback_partial":"接近了","feedback_wrong":"答錯了","type":"numeric","level":"hard","exposure":3,"attributes":{"title":"It''s a dot"}}', NULL, 0),
('maths', 'pairs', 48, '{"id":"pairs","text":"配對","pairs":[["1 + 1","2"],["2 × 3","6"],["","7"]],"case_sensitive":true,"type":"matching","level":"easy"}', NULL, 0);

CREATE TABLE staged_item (
    batch VARCHAR NOT NULL,
    number INTEGER NOT NULL,
    id VARCHAR NOT NULL,
    authored VARCHAR NOT NULL,
    change VARCHAR NOT NULL,
    PRIMARY KEY (batch, number)
);
INSERT INTO "staged_item" VALUES
('202503100200 bbb6c4ca7eb5', 0, 'q51', '{"discrimination":0.51,"p":0.7,"seconds":45.0,"id":"q51","text":"9、2、7、4、12 的中位數是多少？","options":["9","4","6.8","7"],"answer":"D","type":"single","points":5.0,"concepts":{"統計與機率":1.0}}', 'new');

CREATE TABLE picture (
    bank VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (bank, name)
);
INSERT INTO "picture" VALUES
('maths', 'dot.png', X'89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c4890000000d4944415478da6364f8cf500f00038601805a347d6b0000000049454e44ae426082');

CREATE TABLE original (
    id VARCHAR NOT NULL,
    received_at DATETIME NOT NULL,
    envelope_sender VARCHAR,
    size INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX ix_original_envelope_sender ON original (envelope_sender);
INSERT INTO "original" VALUES
('efa6670d726861ca', '2025-03-10 02:00:13.318986', 'student1@example.com', 247, CAST(replace('From: student1@example.com
To: support@example.com
Subject: =?utf-8?b?5a+G56K8?=
Message-Id: <85ade95d8c11@example.com>
Content-Type: text/plain; charset="utf-8"
Content-Transfer-Encoding: 8bit
MIME-Version: 1.0

忘記密碼怎麼辦？
', char(10), char(13, 10)) AS BLOB)),
('debead37108c0e24', '2025-03-10 02:00:13.829205', 'student2@example.com', 250, CAST(replace('From: student2@example.com
To: support@example.com
Subject: =?utf-8?b?5a+G56K8?=
Message-Id: <42bb10da3792@example.com>
Content-Type: text/plain; charset="utf-8"
Content-Transfer-Encoding: 8bit
MIME-Version: 1.0

如何重設登入密碼？
', char(10), char(13, 10)) AS BLOB)),
('7c40759ae796e826', '2025-03-10 02:00:14.327612', 'student3@example.com', 292, CAST(replace('From: student3@example.com
To: support@example.com
Subject: =?utf-8?b?5aC05Zyw?=
Message-Id: <1b4cd69ced5e@example.com>
Content-Type: text/plain; charset="utf-8"
Content-Transfer-Encoding: 8bit
MIME-Version: 1.0

我們社團想借你們的攝影棚拍畢業影片，該找誰談？
', char(10), char(13, 10)) AS BLOB)),
('538f6ef0430c3155', '2025-03-10 02:00:14.969107', 'student4@example.com', 269, CAST(replace('From: student4@example.com
To: support@example.com
Subject: Receipt
Message-Id: <8ba84a8eafbd@example.com>
Content-Type: text/plain; charset="utf-8"
Content-Transfer-Encoding: 7bit
MIME-Version: 1.0

Could you send a receipt in English?
It''s for my employer.
', char(10), char(13, 10)) AS BLOB)),
('8087c51584206395', '2025-03-10 02:00:15.872383', 'student5@example.com', 282, CAST(replace('From: student5@example.com
To: support@example.com
Subject: =?utf-8?b?6Ieq5YuV5Zue6KaG?=
Message-Id: <b20d0ef8731a@example.com>
Auto-Submitted: auto-replied
Content-Type: text/plain; charset="utf-8"
Content-Transfer-Encoding: 8bit
MIME-Version: 1.0

我目前休假中。
', char(10), char(13, 10)) AS BLOB)),
('0bc282e98ec28ac6', '2025-03-10 02:00:31.645272', 'student6@example.com', 253, CAST(replace('From: student6@example.com
To: support@example.com
Subject: =?utf-8?b?55m75YWl?=
Message-Id: <e16b258f73b2@example.com>
Content-Type: text/plain; charset="utf-8"
Content-Transfer-Encoding: 8bit
MIME-Version: 1.0

沒有收到重設密碼的信
', char(10), char(13, 10)) AS BLOB));

CREATE TABLE mail (
    id VARCHAR NOT NULL,
    received_at DATETIME NOT NULL,
    conversation_id VARCHAR,
    customer VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    message_id VARCHAR NOT NULL,
    "references" VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    topic VARCHAR NOT NULL,
    question VARCHAR NOT NULL,
    language VARCHAR,
    action VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    detail VARCHAR NOT NULL,
    verdict JSON,
    PRIMARY KEY (id)
);
CREATE INDEX ix_mail_action ON mail (action, received_at);
CREATE INDEX ix_mail_customer ON mail (customer);
CREATE INDEX ix_mail_fingerprint ON mail (fingerprint);
CREATE INDEX ix_mail_conversation_id ON mail (conversation_id);
CREATE INDEX ix_mail_message_id ON mail (message_id);
INSERT INTO "mail" VALUES
('efa6670d726861ca', '2025-03-10 02:00:13.318986', 'efa6670d726861ca', 'student1@example.com', '7ed8593b806971d6accca369bfd1a7ff', '<85ade95d8c11@example.com>', '', '密碼', '密碼', '密碼
忘記密碼怎麼辦？', 'zh-Hant', 'reply', 'matched', '', '{"entries":["password"],"reason":"matched","matches":[{"faq_id":"password","score":0.8009},{"faq_id":"payment","score":0.0},{"faq_id":"replay","score":0.0}],"threshold":0.42,"parts":[{"text":"密碼 忘記密碼怎麼辦?","matches":[{"faq_id":"password","score":0.8009},{"faq_id":"payment","score":0.0},{"faq_id":"replay","score":0.0}],"confidence":0.9371,"words":["密码","怎么办","忘记"],"nearest":[{"faq_id":"password","similarity":0.9371,"phrasing":"忘記密碼怎麼辦？","mail_id":null},{"faq_id":"password","similarity":0.248,"phrasing":"要怎麼更改密碼？","mail_id":null},{"faq_id":"password","similarity":0.1268,"phrasing":"如何重設登入密碼？","mail_id":null}]}]}'),
('debead37108c0e24', '2025-03-10 02:00:13.829205', 'debead37108c0e24', 'student2@example.com', '01d57b363468b158b44efbbab006cc05', '<42bb10da3792@example.com>', '', '密碼', '密碼', '密碼
如何重設登入密碼？', 'zh-Hant', 'reply', 'matched', '', '{"entries":["password"],"reason":"matched","matches":[{"faq_id":"password","score":0.86},{"faq_id":"refund","score":0.0},{"faq_id":"handouts","score":0.0}],"threshold":0.42,"parts":[{"text":"密碼 如何重設登入密碼?","matches":[{"faq_id":"password","score":0.86},{"faq_id":"refund","score":0.0},{"faq_id":"handouts","score":0.0}],"confidence":0.9298,"words":["密码","重设","登","入","如何"],"nearest":[{"faq_id":"password","similarity":0.9184,"phrasing":"如何重設登入密碼？","mail_id":null},{"faq_id":"password","similarity":0.2635,"phrasing":"密碼一直錯誤，無法登入","mail_id":null},{"faq_id":"password","similarity":0.2288,"phrasing":"沒有收到重設密碼的信","mail_id":null}]}]}'),
('7c40759ae796e826', '2025-03-10 02:00:14.327612', '7c40759ae796e826', 'student3@example.com', '11db194297cda97670de23c4c89feed4', '<1b4cd69ced5e@example.com>', '', '場地', '場地', '場地
我們社團想借你們的攝影棚拍畢業影片，該找誰談？', 'zh-Hant', 'escalate', 'unsure', '', '{"entries":[],"reason":"unsure","matches":[{"faq_id":"replay","score":0.0741},{"faq_id":"refund","score":0.0155},{"faq_id":"handouts","score":0.0074}],"threshold":0.42,"parts":[{"text":"我們社團想借你們的攝影棚拍畢業影片, 該找誰談?","matches":[{"faq_id":"replay","score":0.0741},{"faq_id":"refund","score":0.0155},{"faq_id":"handouts","score":0.0074}],"confidence":0.0627,"words":["影片","摄影棚","该"],"nearest":[{"faq_id":"replay","similarity":0.0851,"phrasing":"回放影片在哪裡看？","mail_id":null},{"faq_id":"handouts","similarity":0.0543,"phrasing":"找不到課程的 PDF 講義","mail_id":null},{"faq_id":"refund","similarity":0.0351,"phrasing":"買錯課程了想退款","mail_id":null}]}]}'),
('538f6ef0430c3155', '2025-03-10 02:00:14.969107', '538f6ef0430c3155', 'student4@example.com', '9029baee813e31b4d29e4c9696b338fa', '<8ba84a8eafbd@example.com>', '', 'Receipt', 'Receipt', 'Receipt
Could you send a receipt in English?
It''s for my employer.', 'en', 'escalate', 'unsure', '', '{"entries":[],"reason":"unsure","matches":[{"faq_id":"password","score":0.0},{"faq_id":"refund","score":0.0},{"faq_id":"payment","score":0.0}],"threshold":0.42,"parts":[{"text":"Could you send a receipt in English?","matches":[{"faq_id":"password","score":0.0},{"faq_id":"refund","score":0.0},{"faq_id":"payment","score":0.0}],"confidence":0.0,"words":[],"nearest":[]}]}'),
('8087c51584206395', '2025-03-10 02:00:15.872383', NULL, 'student5@example.com', '6fd8965e1d4124f713c8196ad273658e', '<b20d0ef8731a@example.com>', '', '自動回覆', '自動回覆', '自動回覆
我目前休假中。', 'zh-Hant', 'ignore', 'auto-reply', '', '{"entries":[],"reason":"no-question","matches":[],"threshold":null,"parts":[]}');

CREATE TABLE conversation (
    id VARCHAR NOT NULL,
    customer VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    revision INTEGER NOT NULL,
    opened_at DATETIME NOT NULL,
    changed_at DATETIME NOT NULL,
    assignee VARCHAR,
    PRIMARY KEY (id)
);
CREATE INDEX ix_conversation_state ON conversation (state, changed_at, reason);
CREATE INDEX ix_conversation_assignee ON conversation (assignee, state, changed_at) WHERE assignee IS NOT NULL;
CREATE INDEX ix_conversation_customer ON conversation (customer);
INSERT INTO "conversation" VALUES
('efa6670d726861ca', 'student1@example.com', '密碼', 'answered', 'matched', 1, '2025-03-10 02:00:13.318986', '2025-03-10 02:00:13.318986', NULL),
('debead37108c0e24', 'student2@example.com', '密碼', 'answered', 'matched', 1, '2025-03-10 02:00:13.829205', '2025-03-10 02:00:13.829205', NULL),
('7c40759ae796e826', 'student3@example.com', '場地', 'answered', 'agent', 2, '2025-03-10 02:00:14.327612', '2025-03-10 02:00:31.653725', NULL),
('538f6ef0430c3155', 'student4@example.com', 'Receipt', 'waiting', 'unsure', 1, '2025-03-10 02:00:14.969107', '2025-03-10 02:00:14.969107', 'lead');

CREATE TABLE note (
    id INTEGER NOT NULL,
    conversation_id VARCHAR NOT NULL,
    author VARCHAR NOT NULL,
    text VARCHAR NOT NULL,
    created_at DATETIME NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(conversation_id) REFERENCES conversation (id) ON DELETE CASCADE
);
CREATE INDEX ix_note_conversation_id ON note (conversation_id);
INSERT INTO "note" VALUES
(1, '7c40759ae796e826', 'lead', '已詢問場地組。', '2025-03-10 02:00:16.140768');

CREATE TABLE search_text (
    number INTEGER NOT NULL,
    mail_id VARCHAR NOT NULL,
    conversation_id VARCHAR,
    words VARCHAR NOT NULL,
    PRIMARY KEY (number),
    FOREIGN KEY(mail_id) REFERENCES mail (id) ON DELETE CASCADE
);
CREATE INDEX ix_search_text_mail_id ON search_text (mail_id);
INSERT INTO "search_text" VALUES
(1, 'efa6670d726861ca', 'efa6670d726861ca', 'w-efa6670d726861ca student1@example.com 密码 密码
忘记密码怎么办?'),
(2, 'debead37108c0e24', 'debead37108c0e24', 'w-debead37108c0e24 student2@example.com 密码 密码
如何重设登入密码?'),
(3, '7c40759ae796e826', '7c40759ae796e826', 'w-7c40759ae796e826 student3@example.com 场地 场地
我们社团想借你们的摄影棚拍毕业影片,该找谁谈?'),
(4, '538f6ef0430c3155', '538f6ef0430c3155', 'w-538f6ef0430c3155 student4@example.com receipt receipt
could you send a receipt in english?
it''s for my employer.'),
(5, '8087c51584206395', NULL, 'w-8087c51584206395 student5@example.com 自动回覆 自动回覆
我目前休假中。'),
(6, '7c40759ae796e826', '7c40759ae796e826', '已询问场地组。'),
(7, '7c40759ae796e826', '7c40759ae796e826', '请填写附件的申请表。');

CREATE TABLE customer (
    address VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    first_seen_at DATETIME NOT NULL,
    last_seen_at DATETIME NOT NULL,
    undeliverable VARCHAR,
    PRIMARY KEY (address)
);
INSERT INTO "customer" VALUES
('student1@example.com', '', '2025-03-10 02:00:13.318986', '2025-03-10 02:00:13.318986', NULL),
('student2@example.com', '', '2025-03-10 02:00:13.829205', '2025-03-10 02:00:13.829205', NULL),
('student3@example.com', '', '2025-03-10 02:00:14.327612', '2025-03-10 02:00:14.327612', NULL),
('student4@example.com', '', '2025-03-10 02:00:14.969107', '2025-03-10 02:00:14.969107', NULL);

CREATE TABLE reply (
    id VARCHAR NOT NULL,
    conversation_id VARCHAR NOT NULL,
    mail_id VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    author VARCHAR NOT NULL,
    recipient VARCHAR NOT NULL,
    mailbox VARCHAR NOT NULL,
    echoed_topic VARCHAR,
    entries JSON NOT NULL,
    text VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    attempts INTEGER NOT NULL,
    error VARCHAR NOT NULL,
    created_at DATETIME NOT NULL,
    sent_at DATETIME,
    PRIMARY KEY (id)
);
CREATE INDEX ix_reply_conversation_id ON reply (conversation_id);
CREATE INDEX ix_reply_mailbox ON reply (mailbox, created_at);
CREATE INDEX ix_reply_echoed_topic ON reply (echoed_topic, created_at);
CREATE INDEX ix_reply_state ON reply (state);
INSERT INTO "reply" VALUES
('7f65ddb572f82e1e', 'efa6670d726861ca', 'efa6670d726861ca', 'answer', '', 'student1@example.com', 'student1@example.com', NULL, '["password"]', '請在登入頁按「忘記密碼」，重設連結會寄到您的註冊信箱，30 分鐘內有效。', 'sent', 0, '', '2025-03-10 02:00:13.448197', '2025-03-10 02:00:13.686003'),
('59f82a904d0a2768', 'debead37108c0e24', 'debead37108c0e24', 'answer', '', 'student2@example.com', 'student2@example.com', NULL, '["password"]', '請在登入頁按「忘記密碼」，重設連結會寄到您的註冊信箱，30 分鐘內有效。', 'sent', 0, '', '2025-03-10 02:00:14.021019', '2025-03-10 02:00:14.221023'),
('496c441d9b6f33ef', '7c40759ae796e826', '7c40759ae796e826', 'acknowledgement', '', 'student3@example.com', 'student3@example.com', NULL, '[]', '', 'sent', 0, '', '2025-03-10 02:00:14.440663', '2025-03-10 02:00:14.600114'),
('207654be783cd1c5', '7c40759ae796e826', '7c40759ae796e826', 'notice', '', 'team@example.com', 'team@example.com', NULL, '[]', 'unsure', 'sent', 0, '', '2025-03-10 02:00:14.585972', '2025-03-10 02:00:14.857212'),
('1d935291c2f7cff6', '538f6ef0430c3155', '538f6ef0430c3155', 'acknowledgement', '', 'student4@example.com', 'student4@example.com', NULL, '[]', '', 'sent', 0, '', '2025-03-10 02:00:15.073646', '2025-03-10 02:00:15.217898'),
('5060f2cd87b4e3c7', '538f6ef0430c3155', '538f6ef0430c3155', 'notice', '', 'team@example.com', 'team@example.com', NULL, '[]', 'unsure', 'sent', 0, '', '2025-03-10 02:00:15.204681', '2025-03-10 02:00:15.464255'),
('b8babad2198903b5', '7c40759ae796e826', '7c40759ae796e826', 'agent', 'lead', 'student3@example.com', 'student3@example.com', NULL, '[]', '請填寫附件的申請表。', 'waiting', 0, '', '2025-03-10 02:00:31.650211', NULL);

CREATE TABLE reply_file (
    id INTEGER NOT NULL,
    reply_id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(reply_id) REFERENCES reply (id) ON DELETE CASCADE
);
CREATE INDEX ix_reply_file_reply_id ON reply_file (reply_id);
INSERT INTO "reply_file" VALUES
(1, 'b8babad2198903b5', 'form.txt', CAST('申請表
' AS BLOB));

CREATE TABLE reply_tally (
    minute DATETIME NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (minute)
);
INSERT INTO "reply_tally" VALUES
('2025-03-10 02:00:00.000000', 4);

CREATE TABLE template (
    name VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    PRIMARY KEY (name)
);
INSERT INTO "template" VALUES
('agent.en.txt', 'Hello,

{{ answer }}

{% if desk_name %}
{{ desk_name }}
{% endif %}
Reference: {{ reference }}

Example School
');

CREATE TABLE mailbox_cursor (
    mailbox VARCHAR NOT NULL,
    uid_validity BIGINT NOT NULL,
    last_uid BIGINT NOT NULL,
    not_before DATETIME NOT NULL,
    newest_at DATETIME NOT NULL,
    PRIMARY KEY (mailbox)
);
INSERT INTO "mailbox_cursor" VALUES
('support@127.0.0.1/INBOX', 1799341800, 0, '2025-03-10 01:50:13.188839', '2025-03-10 01:50:13.188839');

CREATE TABLE mailbox_connection (
    name VARCHAR NOT NULL,
    settings JSON NOT NULL,
    PRIMARY KEY (name)
);
INSERT INTO "mailbox_connection" VALUES
('in force', '{"address":"support@example.com","desk_name":"範例學堂","imap_url":"imaps://support@127.0.0.1:15826","imap_password":"p@ss w0rd","imap_sent_folder":null,"relay_url":"smtp://127.0.0.1:15827","relay_password":null,"oauth_token_url":null,"oauth_client_id":null,"oauth_client_secret":null,"oauth_refresh_token":null}'),
('05a7a79d43511df59a28bbfa41357d3c', '{"address":"support@example.com","desk_name":"Example School","imap_url":"imaps://support@127.0.0.1:15826","imap_password":"p@ss w0rd","imap_sent_folder":null,"relay_url":"smtp://127.0.0.1:15827","relay_password":null,"oauth_token_url":null,"oauth_client_id":null,"oauth_client_secret":null,"oauth_refresh_token":null}');

CREATE TABLE renewed_token (
    configured_digest VARCHAR NOT NULL,
    token VARCHAR NOT NULL,
    PRIMARY KEY (configured_digest)
);
INSERT INTO "renewed_token" VALUES
('e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', 'sample-renewed');

CREATE TABLE faq_state (
    id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    link_key BLOB NOT NULL,
    lexicon JSON NOT NULL,
    PRIMARY KEY (id)
);
INSERT INTO "faq_state" VALUES
(1, 6, X'1957b19b26bcce0b3d361ff36b9a4445247768ad658ecab46ebd8db533457d2e', '{"terms":["直播回放"],"synonyms":[["退費","退款"]],"stop_words":["請問"]}');

CREATE TABLE faq_entry (
    id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    answer VARCHAR NOT NULL,
    phrasings JSON NOT NULL,
    agents_only BOOLEAN NOT NULL,
    expires_at DATETIME,
    PRIMARY KEY (id)
);
INSERT INTO "faq_entry" VALUES
('password', 1, '請在登入頁按「忘記密碼」，重設連結會寄到您的註冊信箱，30 分鐘內有效。', '["忘記密碼怎麼辦？","如何重設登入密碼？","密碼一直錯誤，無法登入","沒有收到重設密碼的信","帳號登不進去，密碼想不起來了","要怎麼更改密碼？"]', 0, NULL),
('refund', 2, '購買後 7 天內，且觀看未超過三分之一，可在「我的訂單」按「申請退費」。款項會在 10 個工作天內退回原付款方式。', '["如何申請退費？","課程不適合可以退費嗎？","退款多久會入帳？","買錯課程了想退款","退費的規定是什麼？","上了兩堂課還能退費嗎？"]', 0, NULL),
('payment', 3, '可使用信用卡、ATM 轉帳或超商代碼繳費。滿 3,000 元可用信用卡分 3 期零利率。', '["有哪些付款方式？","可以用信用卡分期嗎？","學費可以轉帳嗎？","能不能到超商繳費？","學費要怎麼繳？","可以刷卡付學費嗎？"]', 0, NULL),
('invoice', 4, '電子發票會在付款後 24 小時內寄到您的信箱。需要統一編號或修改抬頭，請在 7 天內到「我的訂單」填寫。', '["如何索取發票？","發票可以打統一編號嗎？","發票抬頭要怎麼修改？","還沒收到電子發票","公司報帳需要發票","發票什麼時候會寄出？"]', 0, NULL),
('replay', 5, '直播結束後 2 小時內，錄影會出現在該堂課的頁面，課程期限內可以不限次數回放。', '["錯過直播可以看回放嗎？","直播課有錄影嗎？","回放影片在哪裡看？","請假沒上到課要怎麼補課？","錄影可以重複看幾次？","直播結束多久會有回放？"]', 0, NULL),
('handouts', 6, '請到課程頁面的「教材」分頁下載 PDF 講義。紙本講義可在同一頁加購，約 5 個工作天寄達。', '["講義要去哪裡下載？","有紙本講義嗎？","如何下載上課教材？","講義可以列印嗎？","找不到課程的 PDF 講義","教材會寄到家裡嗎？"]', 1, '2025-06-30 16:00:00.000000');

CREATE TABLE faq_inquiry (
    mail_id VARCHAR NOT NULL,
    customer VARCHAR NOT NULL,
    question VARCHAR NOT NULL,
    asked_at DATETIME NOT NULL,
    guess VARCHAR,
    confidence FLOAT,
    sure BOOLEAN NOT NULL,
    labelled BOOLEAN NOT NULL,
    label VARCHAR,
    helped BOOLEAN,
    taught_at DATETIME,
    PRIMARY KEY (mail_id)
);
CREATE INDEX ix_faq_inquiry_customer ON faq_inquiry (customer);
CREATE INDEX ix_faq_inquiry_asked_at ON faq_inquiry (asked_at);
CREATE INDEX ix_faq_inquiry_taught_at ON faq_inquiry (taught_at);
INSERT INTO "faq_inquiry" VALUES
('efa6670d726861ca', 'student1@example.com', '密碼
忘記密碼怎麼辦？', '2025-03-10 02:00:13.537870', 'password', 0.9371, 1, 0, NULL, 1, '2025-03-10 02:00:16.218032'),
('debead37108c0e24', 'student2@example.com', '密碼
如何重設登入密碼？', '2025-03-10 02:00:14.052399', 'password', 0.9298, 1, 0, NULL, 0, '2025-03-10 02:00:31.660821'),
('7c40759ae796e826', 'student3@example.com', '場地
我們社團想借你們的攝影棚拍畢業影片，該找誰談？', '2025-03-10 02:00:14.480124', 'replay', 0.0627, 0, 1, NULL, NULL, '2025-03-10 02:00:31.657115'),
('538f6ef0430c3155', 'student4@example.com', 'Receipt
Could you send a receipt in English?
It''s for my employer.', '2025-03-10 02:00:15.099742', 'password', 0.0, 0, 0, NULL, NULL, NULL);

CREATE TABLE exam (
    id INTEGER NOT NULL,
    bank VARCHAR NOT NULL,
    exam_id VARCHAR NOT NULL,
    title VARCHAR NOT NULL,
    delivery VARCHAR NOT NULL,
    forms INTEGER NOT NULL,
    candidates INTEGER NOT NULL,
    issued_at DATETIME NOT NULL,
    request VARCHAR NOT NULL,
    PRIMARY KEY (id),
    CONSTRAINT exam_name UNIQUE (bank, exam_id)
);
INSERT INTO "exam" VALUES
(1, 'maths', 'quiz-1', '第一次小考', 'same', 1, 0, '2025-03-10 02:00:23.353510', '{"bank":"maths","exam_id":"quiz-1","title":"第一次小考","rules":[{"kind":"include","name":"rule 1","where":{"id":["q01","q02","q03","q04","q05","q06","q07","essay"]}},{"max":8.0,"kind":"count","name":"rule 2"}],"seed":1}'),
(2, 'maths', 'quiz-2', '', 'shuffled', 1, 2, '2025-03-10 02:00:23.865067', '{"bank":"maths","exam_id":"quiz-2","rules":[{"min":4.0,"max":4.0,"kind":"count","name":"four items"},{"kind":"include","name":"rule 2","where":{"id":"pairs"}},{"max":3.0,"kind":"count","name":"rule 3","each":"level"},{"kind":"exclude","name":"rule 4","where":{"p":{"max":0.2}}}],"objective":{"kind":"information","at":[0.0]},"avoid":{"exams":["quiz-1"]},"delivery":"shuffled","candidates":["s0","s1"],"seed":2}');

CREATE TABLE exam_part (
    exam INTEGER NOT NULL,
    part INTEGER NOT NULL,
    outcome VARCHAR NOT NULL,
    PRIMARY KEY (exam, part),
    FOREIGN KEY(exam) REFERENCES exam (id)
);
INSERT INTO "exam_part" VALUES
(1, 1, '{"status":"assembled","bank":"maths","exam_id":"quiz-1","title":"第一次小考","bank_version":1,"dry_run":false,"delivery":"same","method":"auto","seed":1,"objective":0.42749999999999994,"bound":0.4275,"optimal":true,"seconds":0.005241319999981897,"notes":["Mean discrimination favours a few long items. A `count` rule sets how many there are."],"part":1,"parts":1,"defaults":{},"predicted":[],"forms":[{"form":1,"items":["q01","q03","q02","q04","q05","q06","q07","essay"],"points":[5.0,5.0,5.0,5.0,5.0,5.0,5.0,2.0],"sections":[{"title":"single","count":7,"points":35.0},{"title":"essay","count":1,"points":2.0}],"objective":0.42749999999999994,"difficulty":0.756757,"rules":{"rule 1":8.0,"rule 2":8.0}}],"papers":[]}'),
(2, 1, '{"status":"assembled","bank":"maths","exam_id":"quiz-2","title":"","bank_version":1,"dry_run":false,"delivery":"shuffled","method":"auto","seed":2,"objective":1.0,"bound":1.0,"optimal":true,"seconds":0.008046451999916826,"notes":[],"part":1,"parts":1,"defaults":{"a":{"value":1.0,"items":["q18","q21","q33","pairs"]},"b":{"value":"ln((1 - p) / p)","items":["q18","q21","q33","pairs"]}},"predicted":[],"forms":[{"form":1,"items":["q18","q21","q33","pairs"],"points":[5.0,5.0,5.0,1.0],"sections":[{"title":"single","count":3,"points":15.0},{"title":"matching","count":1,"points":1.0}],"objective":1.0,"difficulty":0.5,"rules":{"four items":4.0,"rule 2":1.0,"rule 3":{"easy":3.0,"hard":1.0},"rule 4":0.0}}],"papers":[{"candidate":"s0","form":1,"items":["q21","q18","q33","pairs"],"options":{"q18":"BCAD","q21":"BDAC","q33":"CBAD"},"keys":{"q18":"C","q21":"D","q33":"C"}},{"candidate":"s1","form":1,"items":["q33","q18","q21","pairs"],"options":{"q18":"ACDB","q21":"DABC","q33":"ABDC"},"keys":{"q18":"A","q21":"D","q33":"A"}}]}');

CREATE TABLE exam_item (
    exam INTEGER NOT NULL,
    item VARCHAR NOT NULL,
    content VARCHAR NOT NULL,
    PRIMARY KEY (exam, item),
    FOREIGN KEY(exam) REFERENCES exam (id)
);
INSERT INTO "exam_item" VALUES
(1, 'q01', '{"discrimination":0.34,"p":0.9,"seconds":30.0,"id":"q01","text":"計算 (−8) + 5 的值。","options":["13","−3","−13","3"],"answer":"B","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}'),
(1, 'q03', '{"discrimination":0.42,"p":0.85,"seconds":30.0,"id":"q03","text":"計算 12 − 4 × 2 的值。","options":["8","−4","16","4"],"answer":"D","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}'),
(1, 'q02', '{"discrimination":0.45,"p":0.8,"seconds":90.0,"id":"q02","text":"計算 (−2)³ 的值。","options":["8","−8","−6","6"],"answer":"B","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}'),
(1, 'q04', '{"discrimination":0.45,"p":0.8,"seconds":90.0,"id":"q04","text":"12 與 18 的最大公因數是多少？","options":["3","36","6","2"],"answer":"C","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}'),
(1, 'q05', '{"discrimination":0.38,"p":0.75,"seconds":30.0,"id":"q05","text":"下列哪一個數是質數？","options":["27","29","21","33"],"answer":"B","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}'),
(1, 'q06', '{"discrimination":0.51,"p":0.7,"seconds":90.0,"id":"q06","text":"計算 2/3 + 1/4 的值。","options":["11/12","5/6","1/4","3/7"],"answer":"A","type":"single","points":5.0,"level":"hard","concepts":{"數與式":1.0}}'),
(1, 'q07', '{"discrimination":0.47,"p":0.6,"seconds":30.0,"id":"q07","text":"化簡 √48。","options":["2√6","16√3","3√4","4√3"],"answer":"D","type":"single","points":5.0,"level":"easy","concepts":{"數與式":1.0}}'),
(1, 'essay', '{"discrimination":0.4,"p":0.5,"seconds":90.0,"id":"essay","text":"說明為什麼兩個奇數的和是偶數。","type":"essay","points":2.0,"level":"hard","concepts":{"數與式":1.0},"passage":"parity","passage_text":"整數分為奇數與偶數。"}'),
(2, 'q18', '{"discrimination":0.52,"p":0.5,"seconds":90.0,"id":"q18","text":"解不等式 −2x > 6。","options":["x < −3","x < 3","x > 3","x > −3"],"answer":"A","type":"single","points":5.0,"level":"hard","concepts":{"方程式":1.0}}'),
(2, 'q21', '{"discrimination":0.52,"p":0.5,"seconds":30.0,"id":"q21","text":"雞和兔共 10 隻，共有 28 隻腳。兔有幾隻？","options":["6","5","4","3"],"answer":"C","type":"single","points":5.0,"level":"easy","concepts":{"方程式":1.0}}'),
(2, 'q33', '{"discrimination":0.47,"p":0.5,"seconds":30.0,"id":"q33","text":"直線 y = x + 1 與 y = −x + 5 交於哪一點？","options":["(2, 3)","(3, 2)","(1, 2)","(3, 4)"],"answer":"A","type":"single","points":5.0,"level":"easy","concepts":{"函數":1.0}}'),
(2, 'pairs', '{"id":"pairs","text":"配對","pairs":[["1 + 1","2"],["2 × 3","6"],["","7"]],"case_sensitive":true,"type":"matching","level":"easy"}');

CREATE TABLE exposure (
    bank VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    papers INTEGER NOT NULL,
    PRIMARY KEY (bank, item)
);
INSERT INTO "exposure" VALUES
('maths', 'q01', 1),
('maths', 'q03', 1),
('maths', 'q02', 1),
('maths', 'q04', 1),
('maths', 'q05', 1),
('maths', 'q06', 1),
('maths', 'q07', 1),
('maths', 'essay', 1),
('maths', 'q18', 1),
('maths', 'q21', 1),
('maths', 'q33', 1),
('maths', 'pairs', 1);

CREATE TABLE sitting (
    id INTEGER NOT NULL,
    bank VARCHAR NOT NULL,
    sitting_id VARCHAR NOT NULL,
    exam_id VARCHAR NOT NULL,
    opened_at DATETIME NOT NULL,
    closes_at DATETIME,
    closed_at DATETIME,
    withdrawn BOOLEAN NOT NULL,
    points VARCHAR NOT NULL,
    parts INTEGER NOT NULL,
    counted_parts INTEGER NOT NULL,
    position VARCHAR,
    revision INTEGER NOT NULL,
    candidates INTEGER NOT NULL,
    outcome VARCHAR,
    PRIMARY KEY (id),
    CONSTRAINT uq_sitting UNIQUE (bank, sitting_id)
);
INSERT INTO "sitting" VALUES
(1, 'maths', 'morning', 'quiz-1', '2025-03-10 02:00:24.123792', NULL, '2025-03-10 02:00:24.128029', 0, '{}', 1, 1, '202503100200241280296d6f726e696e67', 1, 120, '{"candidates":120,"model":"mixed","converged":true,"log_likelihood":-557.3307449817657,"seconds":0.10476569900004051,"alpha":0.6506893066142505,"sem":5.5841806229107345,"reliability":0.735054842158665,"linked":false,"ability_mean":0.0,"ability_sd":1.0,"notes":["The scale is unlinked: no item was calibrated before, so this class counts as average. Its values cannot be compared with those of other sittings."],"items":[{"id":"essay","n":120,"points":2.0,"p":0.275,"discrimination":0.516666666666,"item_rest":0.5221203973807647,"seconds":38.625,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"c":null,"steps":[0.564974242348492,1.6750435551384781],"se_a":0.3151777695471671,"se_b":0.20144383787868492,"se_c":null,"misfit":0.014240032766817665,"anchor":false,"options":[],"flags":[],"bank":{"discrimination":0.49333333333280005,"p":0.32,"seconds":48.9,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"c":null,"steps":[0.564974242348492,1.6750435551384781],"held":false}},{"id":"q01","n":120,"points":5.0,"p":0.120551378446,"discrimination":-0.222055137844,"item_rest":-0.3504888570193899,"seconds":38.375,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"c":null,"steps":null,"se_a":0.1065584668816818,"se_b":0.6868591251004299,"se_c":null,"misfit":0.14728999224990344,"anchor":false,"options":[{"option":"A","is_key":false,"n":86,"by_quarter":[0.493,0.7292,0.673,0.9714]},{"option":"B","is_key":true,"n":14,"by_quarter":[0.2316,0.1018,0.1238,0.0095]},{"option":"C","is_key":false,"n":7,"by_quarter":[0.1105,0.0284,0.0754,0.019]},{"option":"D","is_key":false,"n":13,"by_quarter":[0.1649,0.1406,0.1278,0.0]}],"flags":[{"kind":"mis-keyed","text":"Probably mis-keyed: the key may be A, not B. Of the strongest quarter, 97% chose A and 1% chose B.","subject":"A"},{"kind":"negative-discrimination","text":"Weak candidates did better on it than strong ones. Check its key and its wording.","subject":null}],"bank":{"discrimination":-0.1096441102752,"p":0.2764411027568,"seconds":36.7,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"c":null,"steps":[],"held":true}},{"id":"q02","n":120,"points":5.0,"p":0.6464912280705,"discrimination":0.640350877193,"item_rest":0.35506017118646854,"seconds":36.375,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373,"c":null,"steps":null,"se_a":0.27435409641123487,"se_b":0.2308056601036995,"se_c":null,"misfit":0.006739308942033716,"anchor":false,"options":[{"option":"A","is_key":false,"n":12,"by_quarter":[0.1544,0.1456,0.1,0.0]},{"option":"B","is_key":true,"n":84,"by_quarter":[0.3263,0.6404,0.8667,0.9667]},{"option":"C","is_key":false,"n":12,"by_quarter":[0.2316,0.1351,0.0333,0.0]},{"option":"D","is_key":false,"n":12,"by_quarter":[0.2877,0.0789,0.0,0.0333]}],"flags":[],"bank":{"discrimination":0.6022807017544,"p":0.6771929824563999,"seconds":47.1,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373,"c":null,"steps":[],"held":false}},{"id":"q03","n":120,"points":5.0,"p":0.580701754386,"discrimination":0.771929824562,"item_rest":0.40987114931765306,"seconds":36.5,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613,"c":null,"steps":null,"se_a":0.3218063847591191,"se_b":0.18365464691491948,"se_c":null,"misfit":0.015210721580052454,"anchor":false,"options":[{"option":"A","is_key":false,"n":16,"by_quarter":[0.2982,0.2073,0.0278,0.0]},{"option":"B","is_key":false,"n":18,"by_quarter":[0.2754,0.1301,0.1611,0.0333]},{"option":"C","is_key":false,"n":13,"by_quarter":[0.2316,0.1462,0.0556,0.0]},{"option":"D","is_key":true,"n":73,"by_quarter":[0.1947,0.5164,0.7556,0.9667]}],"flags":[],"bank":{"discrimination":0.7015438596496,"p":0.6345614035088,"seconds":35.2,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613,"c":null,"steps":[],"held":false}},{"id":"q04","n":120,"points":5.0,"p":0.477318295739,"discrimination":0.8072681704260001,"item_rest":0.39542335104600296,"seconds":36.5,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564,"c":null,"steps":null,"se_a":0.2850960342949483,"se_b":0.18776273962211992,"se_c":null,"misfit":0.04725942812778287,"anchor":false,"options":[{"option":"A","is_key":false,"n":17,"by_quarter":[0.2526,0.1807,0.0667,0.0667]},{"option":"B","is_key":false,"n":11,"by_quarter":[0.2316,0.1351,0.0,0.0]},{"option":"C","is_key":true,"n":67,"by_quarter":[0.0737,0.5263,0.7524,0.881]},{"option":"D","is_key":false,"n":25,"by_quarter":[0.4421,0.1579,0.181,0.0524]}],"flags":[],"bank":{"discrimination":0.7358145363408001,"p":0.5418546365912,"seconds":47.2,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564,"c":null,"steps":[],"held":false}},{"id":"q05","n":120,"points":5.0,"p":0.5453634085215,"discrimination":0.8521303258149999,"item_rest":0.4280480240327788,"seconds":37.125,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694,"c":null,"steps":null,"se_a":0.31678096716590753,"se_b":0.17583334201438622,"se_c":null,"misfit":0.022241222239433322,"anchor":false,"options":[{"option":"A","is_key":false,"n":24,"by_quarter":[0.3088,0.2357,0.246,0.0095]},{"option":"B","is_key":true,"n":62,"by_quarter":[0.1193,0.364,0.6119,0.9714]},{"option":"C","is_key":false,"n":11,"by_quarter":[0.2211,0.0845,0.0516,0.0095]},{"option":"D","is_key":false,"n":23,"by_quarter":[0.3509,0.3158,0.0905,0.0095]}],"flags":[],"bank":{"discrimination":0.7577042606519999,"p":0.5862907268172001,"seconds":35.7,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694,"c":null,"steps":[],"held":false}},{"id":"q06","n":120,"points":5.0,"p":0.48433583959899995,"discrimination":0.92656641604,"item_rest":0.5889890799515276,"seconds":36.875,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026,"c":null,"steps":null,"se_a":0.48300985330699403,"se_b":0.1559598954436529,"se_c":null,"misfit":0.027059891469362767,"anchor":false,"options":[{"option":"A","is_key":true,"n":45,"by_quarter":[0.0211,0.1123,0.419,0.9476]},{"option":"B","is_key":false,"n":24,"by_quarter":[0.3193,0.2529,0.1944,0.0333]},{"option":"C","is_key":false,"n":23,"by_quarter":[0.2632,0.3146,0.1889,0.0]},{"option":"D","is_key":false,"n":28,"by_quarter":[0.3965,0.3202,0.1976,0.019]}],"flags":[],"bank":{"discrimination":0.843253132832,"p":0.5274686716792,"seconds":47.5,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026,"c":null,"steps":[],"held":false}},{"id":"q07","n":120,"points":5.0,"p":0.411904761905,"discrimination":0.82380952381,"item_rest":0.5397453153997418,"seconds":37.375,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093,"c":null,"steps":null,"se_a":0.4180890284187231,"se_b":0.17280502829664343,"se_c":null,"misfit":0.02027429806852527,"anchor":false,"options":[{"option":"A","is_key":false,"n":21,"by_quarter":[0.2526,0.2529,0.1611,0.0333]},{"option":"B","is_key":false,"n":36,"by_quarter":[0.3614,0.4219,0.3071,0.1095]},{"option":"C","is_key":false,"n":22,"by_quarter":[0.386,0.1863,0.1278,0.0333]},{"option":"D","is_key":true,"n":41,"by_quarter":[0.0,0.1389,0.404,0.8238]}],"flags":[],"bank":{"discrimination":0.753047619048,"p":0.44952380952400006,"seconds":35.9,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093,"c":null,"steps":[],"held":false}}],"bank":"maths","exam_id":"quiz-1","sitting_id":"morning","revision":1,"bank_version":2,"recomputed":[],"part":1,"parts":1}'),
(2, 'maths', 'mistake', 'quiz-1', '2025-03-10 02:00:28.540777', NULL, '2025-03-10 02:00:28.554009', 1, '{}', 1, 0, NULL, 0, 0, NULL),
(3, 'maths', 'evening', 'quiz-1', '2025-03-10 02:00:28.810416', '2025-03-12 02:00:28.556501', NULL, 0, '{"q02":5.0}', 1, 0, NULL, 0, 0, NULL);

CREATE TABLE sitting_part (
    sitting INTEGER NOT NULL,
    number INTEGER NOT NULL,
    header VARCHAR NOT NULL,
    cells BLOB NOT NULL,
    PRIMARY KEY (sitting, number),
    FOREIGN KEY(sitting) REFERENCES sitting (id)
);
INSERT INTO "sitting_part" VALUES
(1, 1, '{"candidates":["s0","s1","s2","s3","s4","s5","s6","s7","s8","s9","s10","s11","s12","s13","s14","s15","s16","s17","s18","s19","s20","s21","s22","s23","s24","s25","s26","s27","s28","s29","s30","s31","s32","s33","s34","s35","s36","s37","s38","s39","s40","s41","s42","s43","s44","s45","s46","s47","s48","s49","s50","s51","s52","s53","s54","s55","s56","s57","s58","s59","s60","s61","s62","s63","s64","s65","s66","s67","s68","s69","s70","s71","s72","s73","s74","s75","s76","s77","s78","s79","s80","s81","s82","s83","s84","s85","s86","s87","s88","s89","s90","s91","s92","s93","s94","s95","s96","s97","s98","s99","s100","s101","s102","s103","s104","s105","s106","s107","s108","s109","s110","s111","s112","s113","s114","s115","s116","s117","s118","s119"],"graded_at":[1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803,1741572024.099803],"groups":["A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B","A","B"],"forms":["","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","","",""],"columns":[{"item":"q01","edition":1,"bank_points":5.0},{"item":"q02","edition":1,"bank_points":5.0},{"item":"q03","edition":1,"bank_points":5.0},{"item":"q04","edition":1,"bank_points":5.0},{"item":"q05","edition":1,"bank_points":5.0},{"item":"q06","edition":1,"bank_points":5.0},{"item":"q07","edition":1,"bank_points":5.0},{"item":"essay","edition":1,"bank_points":2.0}],"labels":["A","B","D","C"],"points":{}}', X'785eed5d4d8b5c4514ad997c6804d17ce07a14615412d110247e804f4537411910413726e36462027126cc24015121ff210b176e02eeddb874a93bc13f20f81bb257d1beafeb549f3a7def7b3d8e688c75ccb5aaeeb9e7dcfbba9f42f7f474d6ce1d38782a4df178faf0c87757fec8389a4ea4dd8ded9dcdddf31bdb37b6aeef3ebb75edd3a5f468bab03c2dc77afb9df7de5efb6029dd4c9fad5edcdcddd8597d6965f5952b67564faeac5edadeb9beb3be757e7be7e2a6e5df5abfbabb39c9ef5e5ebfb639393ff5fce9e74e3e7d72e58b95bf8c871e9cccd0e2fe8db5ea165d3afceb11dca2c7f816bd7ae393ad728fde7a645a8f755ff7e88b2fecfb1eb519962661ffc91c98c4c1491c9ac4e1493c301db1f18d6f7ce31bdff8c637bef18d6f7ce31bdff8ff3c5fbf863ffafe2f879db7996eae5fbdb1b9c797f097fed197f029dde9fc481699e755c13cc7ad57ebbcd6c01ff908439ca1f2248cf6cfe731b046f5637c74667839c6106788fa0263fe63507ff5f372063cfe06adb1559f1f8d6411f086bde8b162cf505ff547ced32e8245b4da9bc1f355b35a04bc81e707227f5d2d3c7d04ee0be8f3c37bf6d7d9d58bb50aad5fb446fdbd48b9c6d35a8ccd1ff1c80df10ace6b8dea8b8f45e601de6b7fddb3de8b21dea0f70f73a5c708b44ecf06f6f5c03dbd3a2f070c71805eb7d7c7bb6eeff1c799c1feca2994d7b3628c37687f68787ec0f3536df1b0c83cafde9efb22a78f9fd6e9fd1721ea6f7af58ce0d6d19e7b20bcc78fe1f15aab670fdc93ebf9f1897c54a3605e5786ce60a1d7e7e91843b3705e6bf4ac887cf5f1d19aa1f975ef4574ff220728871cc3ab417e0cda5f7d78a6ca8ff6cc691de73d443aeff18d78af469fbf08439c41fdb16a7fad0194e3f9f83c04ad5b4403687f05cfcfb197ff7f6a0f9dd50beff9e515fbc8d7d37bbc41b929ea97f0bffffcd857fc63f88dcbdb5736eef98f8ad85b112deedfa8efd1377ffce62eeed1e3d53d5a7d56e4cec35301d67ddda467cfecfb26b519a2f7d21ad7b8c635ae718d6b5ce31ad7b8c635eeffc4d52ff26e9ff8fc7bef8d88fac3048bbdc65bf0c3047fd36bbc347dd3a59bfce9f2ded04dc3ce16c6e10c3057e93257ed8983b7f6c49eeb4bef54cfc93c73d58cd85b1eb03df2a9f6d43923aecc6875c4a927f3e6a15af8aaaef4cb1ae6e055d5d89257e8719ef3cc35caf5f5395fd0cd74dc6b51cfeaba02aed2d9317373faae9eb1d2336741f9b2e735d5d783dae29973b86e8461f41a84e3ebc2b9ea4d39d4f4c09e73f9ac73f6ba1c3a67556f67e278ce8ab3633ea3a69a9b72a8634f782ddc8ff70e37a40337e7235c3f97c156ec05aaebd14d0367ed855cd59b107a465c86e510c5df2283e7c0f5f18c58e1813af628b9345be153fc33070f9e49fd7be4b5cc93f9be46f87edf05f383cf403d7b7ad78335accb2bf2da1b7d7516aeb13d38f64180531d7b5bbef7016ffb54eb0ca8518efbf03c06787bf972ee68debcafbcf39e73d017d8b9abafafe885e7de514facc8f791a1b5ccf5de39d8a378f54553cee37b7d06d757fd28074dd1510d724597cf85e3402e490fca1bd447afcba2cc8335cdcfc47de1699c3e46735c370be60cfd9af7d3c44c871a68cadcbc27bef43374330e5ed8979a5c873e381ba0c17ca8e1d9746ff0389dd34273e883bce7d96b7bb2e6d893ebd4db30a7c33eaf1c3dbaa9a69c29879ef099abcd6783f6439e39d502e8055e3dd98b7b449eb8be4a4779707c36ad72c8d999679ce5ebd778fcb504fdef7c6f6e6c6f5dbcd77fd8acbfc7dee2fe8af87b09ec87cdb37bb47d3141e31bdff8c637bef18d6f7ce31bdff8c637bef1ff325fbf883ffbdbe565ef8da67bfd9b09eebe96d299d7a72bf61a5e0df6ac513ecaeb5e43fb473378fede39ca2f52a3f9212eca838b56f5503fcdeb5939cf7fac0fef87b45a1be954efd5f039e2234e67d09ce7afbc77f6f251bde63dcef3f6741eaf67ad674da4d75ca4f7ead55f638c533fae575e3d55a7e7681f85d74383bd94d31a3d8ff5f1f6aaf1ce8be675557eac86735ebd8657e7f5d4bc7a7afa88576fede39df7aad535aa19ab5b248fb397533ef2f3729e87c70d69d45f739e877aa9a7a7d1ba45fc98d335f2d19ca7d57a2f3774d6fe386bbd175ae769b58f06d7a8467343be5e9df68afa79b5435e1ea73ede5e6b3437c6e95e739e96f35aab3e5aeff9aa2eca7b357c1ee3bcdcd09ec3abe13eda936ba3fc500e3af61faaf1fa7879af86cf9ed6f3f0ce9a534ff58fd6212fe635bc7a2fa77bd67b5a2fbc7a2fe79db556f7eaa9bebaaa56355e7dedb3766e69f9d481fae322179653ff4190a3396bb8b564ff9efb3b2d546e3fc9b797f616c72af9d7cb242f3fd657bd7dbb21f475fb8f8f15fdec1d0595db372b60fabafd334f24e77b16546fbff56ebfe66071bcd2fff424ebc3f9ed372a60500ff0ede999417c01fcf0d7fa2fbbe47c7647f5fcf8d717f0f21bac0f2fc0dec5f19fc0f4eecc802fe090bd1d948e4cfee92643fff0919dfe04a8cc18b4'),
(2, 1, '{"candidates":["s0","s1"],"graded_at":[1741572028.53479,1741572028.53479],"groups":["A","B"],"forms":["",""],"columns":[{"item":"q01","edition":1,"bank_points":5.0},{"item":"q02","edition":1,"bank_points":5.0}],"labels":["B","D","A"],"points":{}}', X'785e0bf06666d1658000458617ff5417ff870241061186e2e4fca2d4e2f8e4fcd2bc9262bdbc824a460601860ea872183dd92fd437209291a18ca15a3d25b538b948dd4a41dd26d3445d47413d2dbfa8a428312f3ebf28251524ee9698539c0a142fce482c4805f2358c743475146a1528005c4c40378070008a5738761bd9c0bc2284ec959cd2dc3cb85f2640d5c3688afc6242b95f406e6084ba0544a3fa296546a72496e8294bcc294d25d14b6974f4d20207a85318406c542f21a73850342567e467260f8324278ce297219ce68edb6eabc51641833dd18140833d907000b1f027bae2d4e4fcbc94e191e8107e19c289eea3d1552f6c1134d813dd074708367102d101de8c4cbacca8c90e94984058102a0a020de080c0a86bd1b583621ae4551016826b06693fcd80a41d1eede8fa41b5074c3faaf5f319e1fa11218cae1dd9f5a8d61701532566b98dae1fd9f9c228faed9891f5e3743fa824c2ee7f61168401e478e039503f661980ae1fb70736b322ebc7e90150aac6ee810e368401c81e606503c97302a103308c63d8413c00415220b8'),
(3, 1, '{"candidates":["s0","s1","s2"],"graded_at":[1741572028.794033,1741572028.794033,1741572028.794033],"groups":["A","B","A"],"forms":["","",""],"columns":[{"item":"q02","edition":1,"bank_points":5.0},{"item":"q03","edition":1,"bank_points":5.0},{"item":"q04","edition":1,"bank_points":5.0}],"labels":["A","D","C"],"points":{"q02":5.0}}', X'785e0bf06666d165800045865771bb54fe43812083084371727e516a717c727e695e49b15e5e4125238300430f54398c9eec17ea1b10c9c850c650ad9e925a9c5ca46ea5a06e9369a2aea3a09e965f54529498179f5f94920a12774bcc294e058a17672416a402f91ac63a9a3a0ab50a14002e66a01b603800c53b9bb2b6aac1bc2384ec9d9cd2dc3cb87f9640d5c3688afc6349b97f406e60046226a87bb0b151fdf9f572651f96682b4bcc294d25d19b6974f52603c30207088601181b42a37a13397582a23339233f337998244f6114ff0cb3f4a96ef07639b6881b0a09b4c11e4838409d04a2a16cb03881045a9c9a9c9f97327c1228c23fc32c812ea9d696c71671833d819a3861e20f8ec874803723932e336a1205253c1016848a824003286030eb7b74eda01401f23e080bc13583b49f6740d20e4f1ee8fa4135154c3faaf5db19e1fa11a18eae1dd9f5a8d6cf03462a667d80ae1fd9f9c228faf39891f5e3743fa824c3eeff70168401e478c09e95014b7981ae1fb707f8d990f5e3f40028a563f7c00f2403903dc0ca0692e704420760183f6007f10041302991');

CREATE TABLE item_history (
    sitting INTEGER NOT NULL,
    item VARCHAR NOT NULL,
    bank VARCHAR NOT NULL,
    edition INTEGER NOT NULL,
    position VARCHAR NOT NULL,
    findings VARCHAR NOT NULL,
    ledger VARCHAR NOT NULL,
    PRIMARY KEY (sitting, item),
    FOREIGN KEY(sitting) REFERENCES sitting (id)
);
CREATE INDEX ix_item_history_item ON item_history (bank, item, edition, position);
INSERT INTO "item_history" VALUES
(1, 'essay', 'maths', 1, '202503100200241280296d6f726e696e67', '{"id":"essay","n":120,"points":2.0,"p":0.275,"discrimination":0.516666666666,"item_rest":0.5221203973807647,"seconds":38.625,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"steps":[0.564974242348492,1.6750435551384781],"se_a":0.3151777695471671,"se_b":0.20144383787868492,"misfit":0.014240032766817665,"bank":{"discrimination":0.49333333333280005,"p":0.32,"seconds":48.9,"model":"gpcm","a":1.3375579158194841,"b":1.120008898743485,"steps":[0.564974242348492,1.6750435551384781]}}', '{"p":{"total":33.0,"weight":120},"discrimination":{"total":61.99999999992001,"weight":120},"seconds":{"total":4635.0,"weight":120},"belief":{"model":{"name":"gpcm","steps":2,"guessing":false},"mean":[0.2908455003978175,0.564974242348492,1.6750435551384781],"covariance":[[0.05552466714316706,-0.026546676488476282,-0.025233894868752042],[-0.026546676488476282,0.049454101414879326,0.010642915467233475],[-0.025233894868752035,0.010642915467233467,0.0915785469278293]],"scale":"202503100200241280296d6f726e696e67","is_authored":false},"key_is_doubted":false}'),
(1, 'q01', 'maths', 1, '202503100200241280296d6f726e696e67', '{"id":"q01","n":120,"points":5.0,"p":0.120551378446,"discrimination":-0.222055137844,"item_rest":-0.3504888570193899,"seconds":38.375,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"se_a":0.1065584668816818,"se_b":0.6868591251004299,"misfit":0.14728999224990344,"options":[{"option":"A","is_key":false,"n":86,"by_quarter":[0.493,0.7292,0.673,0.9714]},{"option":"B","is_key":true,"n":14,"by_quarter":[0.2316,0.1018,0.1238,0.0095]},{"option":"C","is_key":false,"n":7,"by_quarter":[0.1105,0.0284,0.0754,0.019]},{"option":"D","is_key":false,"n":13,"by_quarter":[0.1649,0.1406,0.1278,0.0]}],"flags":[{"kind":"mis-keyed","text":"Probably mis-keyed: the key may be A, not B. Of the strongest quarter, 97% chose A and 1% chose B.","subject":"A"},{"kind":"negative-discrimination","text":"Weak candidates did better on it than strong ones. Check its key and its wording."}],"bank":{"discrimination":-0.1096441102752,"p":0.2764411027568,"seconds":36.7,"model":"2pl","a":0.533659042459247,"b":3.6067588261753585,"held":true}}', '{"p":{"total":14.46616541352,"weight":120},"discrimination":{"total":-26.64661654128,"weight":120},"seconds":{"total":4605.0,"weight":120},"belief":{"model":{"name":"2pl","steps":1,"guessing":false},"mean":[-0.6279981412154589,3.6067588261753585],"covariance":[[0.039870178645489286,-0.09988927022443649],[-0.09988927022443647,0.4717754577337281]],"scale":"202503100200241280296d6f726e696e67","is_authored":false},"key_is_doubted":true}'),
(1, 'q02', 'maths', 1, '202503100200241280296d6f726e696e67', '{"id":"q02","n":120,"points":5.0,"p":0.6464912280705,"discrimination":0.640350877193,"item_rest":0.35506017118646854,"seconds":36.375,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373,"se_a":0.27435409641123487,"se_b":0.2308056601036995,"misfit":0.006739308942033716,"options":[{"option":"A","is_key":false,"n":12,"by_quarter":[0.1544,0.1456,0.1,0.0]},{"option":"B","is_key":true,"n":84,"by_quarter":[0.3263,0.6404,0.8667,0.9667]},{"option":"C","is_key":false,"n":12,"by_quarter":[0.2316,0.1351,0.0333,0.0]},{"option":"D","is_key":false,"n":12,"by_quarter":[0.2877,0.0789,0.0,0.0333]}],"bank":{"discrimination":0.6022807017544,"p":0.6771929824563999,"seconds":47.1,"model":"2pl","a":1.2003262620803774,"b":-0.9007799426683373}}', '{"p":{"total":77.57894736845999,"weight":120},"discrimination":{"total":76.84210526316,"weight":120},"seconds":{"total":4365.0,"weight":120},"belief":{"model":{"name":"2pl","steps":1,"guessing":false},"mean":[0.182593404906889,-0.9007799426683373],"covariance":[[0.05224253974533525,0.025541717358283117],[0.025541717358283117,0.053271252735904454]],"scale":"202503100200241280296d6f726e696e67","is_authored":false},"key_is_doubted":false}'),
(1, 'q03', 'maths', 1, '202503100200241280296d6f726e696e67', '{"id":"q03","n":120,"points":5.0,"p":0.580701754386,"discrimination":0.771929824562,"item_rest":0.40987114931765306,"seconds":36.5,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613,"se_a":0.3218063847591191,"se_b":0.18365464691491948,"misfit":0.015210721580052454,"options":[{"option":"A","is_key":false,"n":16,"by_quarter":[0.2982,0.2073,0.0278,0.0]},{"option":"B","is_key":false,"n":18,"by_quarter":[0.2754,0.1301,0.1611,0.0333]},{"option":"C","is_key":false,"n":13,"by_quarter":[0.2316,0.1462,0.0556,0.0]},{"option":"D","is_key":true,"n":73,"by_quarter":[0.1947,0.5164,0.7556,0.9667]}],"bank":{"discrimination":0.7015438596496,"p":0.6345614035088,"seconds":35.2,"model":"2pl","a":1.3982330499439541,"b":-0.43559722393830613}}', '{"p":{"total":69.68421052632,"weight":120},"discrimination":{"total":92.63157894744,"weight":120},"seconds":{"total":4380.0,"weight":120},"belief":{"model":{"name":"2pl","steps":1,"guessing":false},"mean":[0.33520933231027455,-0.43559722393830613],"covariance":[[0.052970026013554765,0.010891519487648214],[0.010891519487648217,0.03372902933344374]],"scale":"202503100200241280296d6f726e696e67","is_authored":false},"key_is_doubted":false}'),
(1, 'q04', 'maths', 1, '202503100200241280296d6f726e696e67', '{"id":"q04","n":120,"points":5.0,"p":0.477318295739,"discrimination":0.8072681704260001,"item_rest":0.39542335104600296,"seconds":36.5,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564,"se_a":0.2850960342949483,"se_b":0.18776273962211992,"misfit":0.04725942812778287,"options":[{"option":"A","is_key":false,"n":17,"by_quarter":[0.2526,0.1807,0.0667,0.0667]},{"option":"B","is_key":false,"n":11,"by_quarter":[0.2316,0.1351,0.0,0.0]},{"option":"C","is_key":true,"n":67,"by_quarter":[0.0737,0.5263,0.7524,0.881]},{"option":"D","is_key":false,"n":25,"by_quarter":[0.4421,0.1579,0.181,0.0524]}],"bank":{"discrimination":0.7358145363408001,"p":0.5418546365912,"seconds":47.2,"model":"2pl","a":1.2600929595018349,"b":-0.24403846300869564}}', '{"p":{"total":57.27819548868,"weight":120},"discrimination":{"total":96.87218045112002,"weight":120},"seconds":{"total":4380.0,"weight":120},"belief":{"model":{"name":"2pl","steps":1,"guessing":false},"mean":[0.231185495624378,-0.24403846300869564],"covariance":[[0.05118906329277112,0.006044764653318364],[0.0060447646533183606,0.035254846390404]],"scale":"202503100200241280296d6f726e696e67","is_authored":false},"key_is_doubted":false}'),
(1, 'q05', 'maths', 1, '202503100200241280296d6f726e696e67', '{"id":"q05","n":120,"points":5.0,"p":0.5453634085215,"discrimination":0.8521303258149999,"item_rest":0.4280480240327788,"seconds":37.125,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694,"se_a":0.31678096716590753,"se_b":0.17583334201438622,"misfit":0.022241222239433322,"options":[{"option":"A","is_key":false,"n":24,"by_quarter":[0.3088,0.2357,0.246,0.0095]},{"option":"B","is_key":true,"n":62,"by_quarter":[0.1193,0.364,0.6119,0.9714]},{"option":"C","is_key":false,"n":11,"by_quarter":[0.2211,0.0845,0.0516,0.0095]},{"option":"D","is_key":false,"n":23,"by_quarter":[0.3509,0.3158,0.0905,0.0095]}],"bank":{"discrimination":0.7577042606519999,"p":0.5862907268172001,"seconds":35.7,"model":"2pl","a":1.3832894318704962,"b":-0.06700110170136694}}', '{"p":{"total":65.44360902258,"weight":120},"discrimination":{"total":102.25563909779999,"weight":120},"seconds":{"total":4455.0,"weight":120},"belief":{"model":{"name":"2pl","steps":1,"guessing":false},"mean":[0.3244643090736682,-0.06700110170136694],"covariance":[[0.052443545245545224,0.0007721194209932209],[0.0007721194209932208,0.030917364163948118]],"scale":"202503100200241280296d6f726e696e67","is_authored":false},"key_is_doubted":false}'),
(1, 'q06', 'maths', 1, '202503100200241280296d6f726e696e67', '{"id":"q06","n":120,"points":5.0,"p":0.48433583959899995,"discrimination":0.92656641604,"item_rest":0.5889890799515276,"seconds":36.875,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026,"se_a":0.48300985330699403,"se_b":0.1559598954436529,"misfit":0.027059891469362767,"options":[{"option":"A","is_key":true,"n":45,"by_quarter":[0.0211,0.1123,0.419,0.9476]},{"option":"B","is_key":false,"n":24,"by_quarter":[0.3193,0.2529,0.1944,0.0333]},{"option":"C","is_key":false,"n":23,"by_quarter":[0.2632,0.3146,0.1889,0.0]},{"option":"D","is_key":false,"n":28,"by_quarter":[0.3965,0.3202,0.1976,0.019]}],"bank":{"discrimination":0.843253132832,"p":0.5274686716792,"seconds":47.5,"model":"2pl","a":2.02650180209644,"b":0.42026944812523026}}', '{"p":{"total":58.120300751879995,"weight":120},"discrimination":{"total":111.1879699248,"weight":120},"seconds":{"total":4425.0,"weight":120},"belief":{"model":{"name":"2pl","steps":1,"guessing":false},"mean":[0.7063110563512836,0.42026944812523026],"covariance":[[0.056809110878095,-0.009786536577856431],[-0.009786536577856433,0.02432348898679515]],"scale":"202503100200241280296d6f726e696e67","is_authored":false},"key_is_doubted":false}'),
(1, 'q07', 'maths', 1, '202503100200241280296d6f726e696e67', '{"id":"q07","n":120,"points":5.0,"p":0.411904761905,"discrimination":0.82380952381,"item_rest":0.5397453153997418,"seconds":37.375,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093,"se_a":0.4180890284187231,"se_b":0.17280502829664343,"misfit":0.02027429806852527,"options":[{"option":"A","is_key":false,"n":21,"by_quarter":[0.2526,0.2529,0.1611,0.0333]},{"option":"B","is_key":false,"n":36,"by_quarter":[0.3614,0.4219,0.3071,0.1095]},{"option":"C","is_key":false,"n":22,"by_quarter":[0.386,0.1863,0.1278,0.0333]},{"option":"D","is_key":true,"n":41,"by_quarter":[0.0,0.1389,0.404,0.8238]}],"bank":{"discrimination":0.753047619048,"p":0.44952380952400006,"seconds":35.9,"model":"2pl","a":1.763188323378612,"b":0.5731447477459093}}', '{"p":{"total":49.4285714286,"weight":120},"discrimination":{"total":98.8571428572,"weight":120},"seconds":{"total":4485.0,"weight":120},"belief":{"model":{"name":"2pl","steps":1,"guessing":false},"mean":[0.5671237175512929,0.5731447477459093],"covariance":[[0.05622638208696494,-0.014582355165017614],[-0.014582355165017614,0.02986157780460374]],"scale":"202503100200241280296d6f726e696e67","is_authored":false},"key_is_doubted":false}');

CREATE TABLE item_clearance (
    bank VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    edition INTEGER NOT NULL,
    cleared_at DATETIME NOT NULL,
    PRIMARY KEY (bank, item, edition)
);
INSERT INTO "item_clearance" VALUES
('maths', 'q01', 1, '2025-03-10 02:00:28.311159');

CREATE TABLE option_order (
    bank VARCHAR NOT NULL,
    exam_id VARCHAR NOT NULL,
    candidate VARCHAR NOT NULL,
    orders VARCHAR NOT NULL,
    PRIMARY KEY (bank, exam_id, candidate)
);
INSERT INTO "option_order" VALUES
('maths', 'quiz-2', 's0', '{"q18":"BCAD","q21":"BDAC","q33":"CBAD"}'),
('maths', 'quiz-2', 's1', '{"q18":"ACDB","q21":"DABC","q33":"ABDC"}');

CREATE TABLE item_prediction (
    bank VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    edition INTEGER NOT NULL,
    predictions VARCHAR NOT NULL,
    PRIMARY KEY (bank, item)
);
INSERT INTO "item_prediction" VALUES
('maths', 'figure', 1, '{"discrimination":{"value":0.4888,"error":0.1465,"method":"mean","trained_on":45,"drivers":[]},"seconds":{"value":82.53,"error":12.23,"method":"mean","trained_on":45,"drivers":[{"name":"level = hard","effect":25.1}]}}'),
('maths', 'pairs', 1, '{"p":{"value":0.5881,"error":0.167,"method":"mean","trained_on":45,"drivers":[]},"discrimination":{"value":0.4888,"error":0.1465,"method":"mean","trained_on":45,"drivers":[]},"seconds":{"value":31.19,"error":12.23,"method":"mean","trained_on":45,"drivers":[{"name":"level = easy","effect":-26.24}]}}');

CREATE TABLE prediction_round (
    bank VARCHAR NOT NULL,
    started_at DATETIME NOT NULL,
    bank_version INTEGER,
    PRIMARY KEY (bank)
);
INSERT INTO "prediction_round" VALUES
('maths', '2025-03-10 02:00:29.059302', 4);

CREATE TABLE console_user (
    name VARCHAR NOT NULL,
    password_hash VARCHAR NOT NULL,
    roles JSON NOT NULL,
    created_at DATETIME NOT NULL,
    PRIMARY KEY (name)
);
INSERT INTO "console_user" VALUES
('lead', '$argon2id$v=19$m=65536,t=3,p=4$6HfVpTDt47iKJuzYvdgjIw$YhJey1NIHqPmTgCIfpl0WNpgEDTCoInUy9YizvtMAp0', '["agent","lead","teacher","operator"]', '2025-03-10 02:00:05.407852');

CREATE TABLE console_login (
    digest VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    expires_at DATETIME NOT NULL,
    PRIMARY KEY (digest),
    FOREIGN KEY(name) REFERENCES console_user (name) ON DELETE CASCADE
);
CREATE INDEX ix_console_login_name ON console_login (name);
INSERT INTO "console_login" VALUES
('a12820fd5935a6601827b001e7d21fb51ab73b586f68b52bbf21954e952e7bee', 'lead', '2025-03-24 02:00:05.442849');

CREATE TABLE login_attempt (
    id INTEGER NOT NULL,
    name_digest VARCHAR NOT NULL,
    address VARCHAR NOT NULL,
    made_at DATETIME NOT NULL,
    PRIMARY KEY (id)
);
INSERT INTO "login_attempt" VALUES
(1, 'e3456bc1f4d270f4a97933758645fdc21e39642b31ca343c1818f7972ac27906', '127.0.0.1', '2025-03-10 02:00:05.488323');

CREATE TABLE setup_link (
    digest VARCHAR NOT NULL,
    expires_at DATETIME NOT NULL,
    PRIMARY KEY (digest)
);
INSERT INTO "setup_link" VALUES
('1c8fec14785754183256b11c1f2e1cb173926b83e7cb52d5a3e9a5421b3187a5', '2025-03-11 02:00:04.804903');

CREATE TABLE api_token (
    name VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,
    created_at DATETIME NOT NULL,
    PRIMARY KEY (name)
);
CREATE INDEX ix_api_token_digest ON api_token (digest);
INSERT INTO "api_token" VALUES
('lms', '1b1f7a306e1c4959dcdad8c23edf57b693324f59fcfa4f4cc22244dcc872ff6c', '2025-03-10 02:00:05.424339');

CREATE TABLE bank_share (
    holder VARCHAR NOT NULL,
    bank VARCHAR NOT NULL,
    PRIMARY KEY (holder, bank)
);
INSERT INTO "bank_share" VALUES
('user:lead', 'maths'),
('token:lms', 'maths');

CREATE TABLE api_request (
    id VARCHAR NOT NULL,
    token VARCHAR NOT NULL,
    bank VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,
    created_at DATETIME NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(token) REFERENCES api_token (name) ON DELETE CASCADE
);
CREATE INDEX ix_api_request_created_at ON api_request (created_at);
INSERT INTO "api_request" VALUES
('bc787b13200525cfbea85c8916738c52', 'lms', 'maths', 'cd4aacdc634466228148f98eaad406381aee5ccb368f0e14cc97922eaacf1a2e', '2025-03-10 02:00:31.671245');

CREATE TABLE viewer (
    name VARCHAR NOT NULL,
    conversation_id VARCHAR NOT NULL,
    is_writing BOOLEAN NOT NULL,
    seen_at DATETIME NOT NULL,
    PRIMARY KEY (name),
    FOREIGN KEY(name) REFERENCES console_user (name) ON DELETE CASCADE
);
INSERT INTO "viewer" VALUES
('lead', '538f6ef0430c3155', 1, '2025-03-10 02:00:16.180705');

CREATE TABLE blueprint (
    bank VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    content VARCHAR NOT NULL,
    saved_at DATETIME NOT NULL,
    PRIMARY KEY (bank, name)
);
INSERT INTO "blueprint" VALUES
('maths', '期中複習', '{"title":"期中複習","rows":"concepts","columns":"level","cells":[["數與式","easy",2]],"concepts":{"方程式":1},"marks":20.0,"least_minutes":1.0,"most_minutes":30.0,"least_p":0.4,"most_p":0.9,"forms":2,"avoid_recent":1,"pinned":[[1,"q01"]],"excluded":["q02"]}', '2025-03-10 02:00:05.443065');
