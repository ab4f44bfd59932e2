case 1:
  sum += n > 20 ? 1 : 2;
  break;
case 99:
  sum = 0;
