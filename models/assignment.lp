\ File written by HiGHS .lp file handler
min
 obj: +3 used_0 +3 used_1 +3 used_2 +5 used_3 +15 left_0 +15 left_1 +15 left_2 
st
 r0: +1 left_0 +1 units_0_0 +1 units_0_1 +1 units_0_2 +1 units_0_3 = +2
 r1: +1 left_1 +1 units_1_0 +1 units_1_1 +1 units_1_2 +1 units_1_3 = +1
 r2: +1 left_2 +1 units_2_0 +1 units_2_1 +1 units_2_2 +1 units_2_3 = +2
 r3: -10 used_0 +6 units_0_0 +5 units_1_0 +1 units_2_0 <= +0
 r4: -10 used_1 +6 units_0_1 +5 units_1_1 +1 units_2_1 <= +0
 r5: -10 used_2 +6 units_0_2 +5 units_1_2 +1 units_2_2 <= +0
 r6: -14 used_3 +6 units_0_3 +5 units_1_3 +1 units_2_3 <= +0
 r7: -1 used_0 +1 units_0_0 <= +0
 r8: -1 used_1 +1 units_0_1 <= +0
 r9: -1 used_2 +1 units_0_2 <= +0
 r10: -2 used_3 +1 units_0_3 <= +0
 r11: -1 used_0 +1 units_1_0 <= +0
 r12: -1 used_1 +1 units_1_1 <= +0
 r13: -1 used_2 +1 units_1_2 <= +0
 r14: -1 used_3 +1 units_1_3 <= +0
 r15: -2 used_0 +1 units_2_0 <= +0
 r16: -2 used_1 +1 units_2_1 <= +0
 r17: -2 used_2 +1 units_2_2 <= +0
 r18: -2 used_3 +1 units_2_3 <= +0
 r19: -1 used_0 +1 used_1 <= +0
 r20: -1 used_1 +1 used_2 <= +0
 r21: -1 used_0 +1 units_2_0 <= +0
 r22: -1 used_1 +1 units_2_1 <= +0
 r23: -1 used_2 +1 units_2_2 <= +0
 r24: -1 used_3 +1 units_2_3 <= +0
bounds
 used_0 <= 1
 used_1 <= 1
 used_2 <= 1
 used_3 <= 1
 left_0 <= 2
 left_1 <= 1
 left_2 <= 2
 units_0_0 <= 1
 units_0_1 <= 1
 units_0_2 <= 1
 units_0_3 <= 2
 units_1_0 <= 1
 units_1_1 <= 1
 units_1_2 <= 1
 units_1_3 <= 1
 units_2_0 <= 2
 units_2_1 <= 2
 units_2_2 <= 2
 units_2_3 <= 2
bin
 used_0
 used_1
 used_2
 used_3
 left_1
 units_0_0
 units_0_1
 units_0_2
 units_1_0
 units_1_1
 units_1_2
 units_1_3
gen
 left_0
 left_2
 units_0_3
 units_2_0
 units_2_1
 units_2_2
 units_2_3
semi
end
