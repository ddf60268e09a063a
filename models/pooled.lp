\ File written by HiGHS .lp file handler
min
 obj: +3 used_0 +5 used_1 
st
 r0: +1 left_0 +1 units_0_0 +1 units_0_1 = +2
 r1: +1 left_1 +1 units_1_0 +1 units_1_1 = +1
 r2: +1 left_2 +1 units_2_0 +1 units_2_1 = +2
 r3: -10 used_0 +6 units_0_0 +5 units_1_0 +1 units_2_0 <= +0
 r4: -14 used_1 +6 units_0_1 +5 units_1_1 +1 units_2_1 <= +0
 r5: -1 used_0 +1 units_0_0 <= +0
 r6: -2 used_1 +1 units_0_1 <= +0
 r7: -1 used_0 +1 units_1_0 <= +0
 r8: -1 used_1 +1 units_1_1 <= +0
 r9: -2 used_0 +1 units_2_0 <= +0
 r10: -2 used_1 +1 units_2_1 <= +0
 r11: -1 used_0 +1 units_2_0 <= +0
 r12: -1 used_1 +1 units_2_1 <= +0
 r13: +1 left_0 +1 left_1 +1 left_2 <= +0
bounds
 used_0 <= 3
 used_1 <= 1
 left_0 <= 2
 left_1 <= 1
 left_2 <= 2
 units_0_0 <= 2
 units_0_1 <= 2
 units_1_0 <= 1
 units_1_1 <= 1
 units_2_0 <= 2
 units_2_1 <= 2
bin
 used_1
gen
 used_0
semi
end
