\ File written by HiGHS .lp file handler
min
 obj: +3 used_0 +5 used_1 
st
 r0: +1 left_0 +1 bins_1 +1 bins_2 +2 bins_3 >= +2
 r1: +1 left_1 +1 bins_0 +1 bins_2 >= +1
 r2: +1 left_2 +1 bins_0 +1 bins_1 +1 bins_2 +1 bins_3 >= +2
 r3: -1 used_0 +1 bins_0 +1 bins_1 <= +0
 r4: -1 used_1 +1 bins_2 +1 bins_3 <= +0
 r5: +1 left_0 +1 left_1 +1 left_2 <= +0
bounds
 used_0 <= 3
 used_1 <= 1
 left_0 <= 2
 left_1 <= 1
 left_2 <= 2
 bins_0 <= 3
 bins_1 <= 3
 bins_2 <= 1
 bins_3 <= 1
end
